"""Merges the jobs' parcels into a card's folder of results/."""

from pathlib import Path

from gemm_ladder.describe.kernels import load_kernels
from gemm_ladder.jobs import run_job
from gemm_ladder.results.fingerprint import refresh_fingerprint
from gemm_ladder.results.publish import JOURNAL, Parcel, publish
from gemm_ladder.study import find_study


def main(gpu: str, *parcels: str) -> None:
    study = find_study()
    publish(study.results / gpu, [Parcel.read(Path(path)) for path in parcels], load_kernels(study))
    for path in parcels:
        Path(path).with_suffix(JOURNAL).unlink(missing_ok=True)
    # Now, or the next call would take our own change for news and redo the report.
    refresh_fingerprint(study)


if __name__ == "__main__":
    run_job(main)
