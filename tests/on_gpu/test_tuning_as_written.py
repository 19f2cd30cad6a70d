"""`tune` on a CUDA file with a macro for its tile, and on a Triton function with a keyword."""

import csv
import subprocess
import sys

import pytest
from as_written import FOLDER
from studies import command

pytestmark = pytest.mark.gpu

CALL = "run_tiled(m, n, k, a, b, c, stream)"
KERNELS = {
    "defines": (["--from", FOLDER / "defines.cu", "--call", CALL, "-DTILE=4"], "TILE: [4, 16, 32]"),
    "keywords": (["--from", f"{FOLDER / 'keywords.py'}:matmul", "-Dtile=16"], "tile: [16, 64]"),
}


def succeeds(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_tune_finds_a_faster_tile_for_a_macro_and_for_a_keyword(study, capsys):
    pytest.importorskip("triton")
    for name, (options, tuning) in KERNELS.items():
        succeeds(sys.executable, "-m", "gemm_ladder", "new", name, *options)
        with (study.kernels / name / f"{name}.yaml").open("a") as file:
            file.write(f"tuning: {{{tuning}}}\n")

    settings = "tune_size=2048", "sample_seconds=0.1"
    said = succeeds(*command("tune", "--config", *settings, cores=4))
    finalists = [
        row
        for table in study.results.glob("*/tuning.csv")
        for row in csv.DictReader(table.read_text().splitlines())
    ]
    for name, (options, _) in KERNELS.items():
        own = [row for row in finalists if row["kernel"] == name]
        winners = [row["parameters"] for row in own if row["won"].lower() == "true"]
        assert len(winners) == 1, said
        seconds = {row["parameters"]: float(row["seconds"]) for row in own}
        before, after = seconds[""], seconds[winners[0]]
        with capsys.disabled():
            print(
                f"\n{name} at 2048: {options[-1][2:]} takes {before * 1e6:.0f} us, "
                f"and {winners[0]} takes {after * 1e6:.0f} us"
            )
        assert after < before, said
