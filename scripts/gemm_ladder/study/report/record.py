"""The released name of `Results`, for a user's own module of findings."""

from gemm_ladder.study.report.results import Results

Record = Results
