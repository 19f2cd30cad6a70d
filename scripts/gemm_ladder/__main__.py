"""`python -m gemm_ladder` is the `gemm-ladder` command."""

from gemm_ladder.study.cli.__main__ import main

if __name__ == "__main__":
    main()
