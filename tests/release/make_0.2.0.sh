#!/usr/bin/env bash
# How 0.2.0.tar.xz was made: by the code of the release, 4e0eb70, as a user of it would have worked.
# The tests only unpack it. It stands for files on users' disks, so it is never made by later code.
#
# It holds all that `init` laid out, with the H100's and H200's results but not their logs, and the
# user's own files below. The rows in results/rtx3090 are from the release's fake card: invented.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
mkdir "$work/release"
git -C "$here/../.." archive 4e0eb70 | tar -x -C "$work/release"
export PYTHONPATH=$work/release/scripts:$work/release/tests/fake
export PATH=$work/release/tests/fake:$PATH FAKE_CARD="NVIDIA GeForce RTX 3090"
export FAKE_FOR=".plot_figures .render_web_page"
ladder() { python -m gemm_ladder "$@"; }
from_manual() { sed -n "/^\`\`\`$1/,/^\`\`\`\$/p" docs/own_rule.md | sed '1d;$d'; }

ladder init "$work/study"
cd "$work/study"
ladder new mine
echo 'experiments: [layouts]' >>kernels/mine.yaml

# A launcher as the manual describes one. The fake card heeds `permille_faster`.
sed 's/mine_kernel/launched/' kernels/mine.cu >kernels/launched.cu
cat >kernels/launched.yaml <<'END'
title: Launched
idea: Two tile sizes, and a launcher that chooses.
launcher: launched.py
parameters: {tile_m: 16, tile_n: 32, tile_k: 32, permille_faster: 0}
configurations:
  small: {tile_m: 8}
  large: {tile_m: 16}
tuning: {permille_faster: [0, 500]}
entries:
  launched: {block: [tile_m * tile_n]}
END
cat >kernels/launched.py <<'END'
import numpy as np

from gemm_ladder.launcher import Card, Kernel, Multiply, Program, Shape, cdiv, resident_blocks


def estimate_seconds(kernel: Kernel, card: Card, shape: Shape) -> float:
    facts, p = card.facts, kernel.description.parameters
    resident, _ = resident_blocks(facts, p["tile_m"] * p["tile_n"], 32, 0)
    waves = cdiv(cdiv(shape.m, p["tile_m"]) * cdiv(shape.n, p["tile_n"]), facts.sm_count * resident)
    return waves * p["tile_m"] * shape.k / facts.boost_mhz / 1e6


def prepare(program: Program) -> Multiply:
    start, p = program.entry("launched"), program.parameters

    def multiply(a, b, c, alpha, beta):
        shape = Shape(*c.shape, a.shape[1])
        grid = (cdiv(shape.m, p["tile_m"]) * cdiv(shape.n, p["tile_n"]),)
        start(grid, *map(np.int64, shape), np.float32(alpha), a, b, np.float32(beta), c)

    return multiply
END

# The manual's rule and section, and a rule whose name and table are also ours.
from_manual python >workflow/rules/beta_cost.smk
from_manual jinja >report/templates/sections/beta_cost.md.j2
sed 's/beta_cost/layouts/; s/1024/64/' workflow/rules/beta_cost.smk >workflow/rules/layouts.smk

# Edits to our own files: a template, a kernel's code, and a card.
sed -i 's/^## What a kernel is up against/## What my kernels are up against/' \
  report/templates/sections/15_primer.md.j2
echo 'constexpr int my_constant = 1;' >>kernels/fp32/coalesced.cu
sed -i 's/^title: .*/title: My RTX 3090/' config/gpus/rtx3090.yaml

own=(--cores 1 --config sizes=64,100x30x70 tune_size=64 operands_size=128)
snakemake tune "${own[@]}" kernels=mine,launched
snakemake builtin_layouts "${own[@]}" kernels=mine,launched,naive,coalesced

find report -mindepth 1 -maxdepth 1 ! -name templates -exec rm -r {} +
rm -rf build .snakemake card.lock
tar -c --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 \
  --exclude='*.log' --exclude=__pycache__ . | xz -9e >"$here/0.2.0.tar.xz"
rm -r "$work"
