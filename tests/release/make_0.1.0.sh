#!/usr/bin/env bash
# How 0.1.0.tar.xz was made: by the code of the release, b723a9b, as a user of it would have worked.
# The tests only unpack it. It stands for files on users' disks, so it is never made by later code.
#
# It holds all that `init` laid out, with the H100's and H200's results but not their logs, and the
# user's own files below. The rows in results/rtx3090 are from the release's fake card: invented.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
mkdir "$work/release"
git -C "$here/../.." archive b723a9b | tar -x -C "$work/release"
export PYTHONPATH=$work/release/scripts:$work/release/tests/stand_in
export PATH=$work/release/tests/stand_in:$PATH STAND_IN_CARD="NVIDIA GeForce RTX 3090"
export STAND_IN_FOR="gemm_ladder.jobs.plot_figures gemm_ladder.jobs.render_web_page"
ladder() { python -m gemm_ladder.cli "$@"; }
from_manual() { sed -n "/^\`\`\`$1/,/^\`\`\`\$/p" docs/own_rule.md | sed '1d;$d'; }

ladder init "$work/study"
cd "$work/study"
ladder new mine

# A launcher that imports every name that ours did. The fake card heeds `permille_faster`.
sed 's/mine_kernel/launched/' kernels/mine.cu >kernels/launched.cu
cat >kernels/launched.yaml <<'END'
title: Launched
idea: Two tile sizes, and a launcher that chooses.
launcher: launched.py
min_compute_capability: "7.5"
parameters: {tile_m: 16, tile_n: 32, tile_k: 32, permille_faster: 0}
family:
  small: {tile_m: 8}
  large: {tile_m: 16}
tuning: {permille_faster: [0, 500]}
entries:
  launched: {block: [tile_m * tile_n]}
END
cat >kernels/launched.py <<'END'
import numpy as np

from gemm_ladder.compile.resources import resident_blocks
from gemm_ladder.describe.cards import DriverFacts
from gemm_ladder.describe.kernels import WORTHWHILE_TENSOR_CEILING, Kernel, cdiv
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.gpu.choice import Card
from gemm_ladder.gpu.cublas import Cublas, MathMode, true_fp32_mode
from gemm_ladder.gpu.interface import Array, Compute, Multiply, Probe
from gemm_ladder.gpu.program import Chain, Program


def estimate_seconds(kernel: Kernel, card: Card, shape: Shape) -> float:
    facts: DriverFacts = card.facts
    p = kernel.description.parameters
    resident, _ = resident_blocks(facts, p["tile_m"] * p["tile_n"], 32, 0)
    ceiling = kernel.tensor_ceiling(card.sheet) or WORTHWHILE_TENSOR_CEILING
    waves = cdiv(cdiv(shape.m, p["tile_m"]) * cdiv(shape.n, p["tile_n"]), facts.sm_count * resident)
    return waves * p["tile_m"] * shape.k / ceiling / facts.boost_mhz / 1e6


def prepare(program: Program) -> Multiply:
    start, p = program.entry("launched"), program.parameters

    def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        shape = Shape(*c.shape, a.shape[1])
        grid = (cdiv(shape.m, p["tile_m"]) * cdiv(shape.n, p["tile_n"]),)
        start(grid, *map(np.int64, shape), np.float32(alpha), a, b, np.float32(beta), c)

    return multiply
END

# Copies of two rungs, which go on using our headers and our launcher.
for rung in vectorized pipelined; do
  cp "kernels/$rung.cu" "kernels/my_$rung.cu"
  python - "$rung" <<'END'
import sys, yaml
described = yaml.safe_load(open(f"kernels/{sys.argv[1]}.yaml"))
kept = {key: value for key, value in described.items() if key not in ("rung", "auto", "tuning")}
yaml.safe_dump(kept | {"title": "My copy"}, open(f"kernels/my_{sys.argv[1]}.yaml", "w"))
END
done

# The manual's rule and section.
from_manual python >workflow/rules/beta_cost.smk
from_manual jinja >report/templates/sections/beta_cost.md.j2

# A kernel, a rule and two tables under names that the release had left free.
cp kernels/cublas.py kernels/cublaslt.py
printf 'title: My library\nidea: A launcher alone.\nlauncher: cublaslt.py\n' >kernels/cublaslt.yaml
sed 's/beta_cost/layouts/; s/1024/64/' workflow/rules/beta_cost.smk >workflow/rules/layouts.smk
printf 'epoch,loss\n1,0.5\n2,0.25\n' >results/rtx3090/training.csv

printf 'kernel,size,gflops\nnaive,4096,309\n' >"$work/old.csv"
ladder import "$work/old.csv" --gpu rtxa6000

own=(--cores 1 --config kernels=mine,launched,cublaslt sizes=64,100x30x70 tune_size=64)
snakemake tune "${own[@]}"
snakemake "${own[@]}" cold_l2=true
snakemake "${own[@]}" kernels=mine,launched,cublaslt,my_vectorized,my_pipelined

find report -mindepth 1 -maxdepth 1 ! -name templates -exec rm -r {} +
rm -rf build .snakemake card.lock
tar -c --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 \
  --exclude='*.log' --exclude=__pycache__ . | xz -9e >"$here/0.1.0.tar.xz"
rm -r "$work"
