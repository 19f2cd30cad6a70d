"""Profiles a kernel that has passed its checks: one call at each size."""

import sys
import tempfile
from pathlib import Path

from gemm_ladder.jobs import run_job
from gemm_ladder.jobs.orders import ProfileOrder
from gemm_ladder.jobs.visit import Visit
from gemm_ladder.measure.isolate import OPENING_SECONDS
from gemm_ladder.measure.ncu import NoProfileError, profile
from gemm_ladder.results.publish import Parcel
from gemm_ladder.results.rows import Counter
from gemm_ladder.results.runs import Setup
from gemm_ladder.study import find_study


def main(order: ProfileOrder, started: str, timed: str, output: str, log: str) -> None:
    visit = Visit(find_study(), order, started, log)
    kept = Path(output).with_suffix(".ncu-rep") if order.keep else None
    try:
        rows = _counters(order, visit, kept) if Parcel.read(Path(timed)).passed else []
    except NoProfileError as error:
        visit.log(str(error))
        parcel = Parcel(notices=[str(error)])
    else:
        parcel = visit.parcel(counters=rows)
    parcel.write(Path(output))


def _counters(order: ProfileOrder, visit: Visit, kept: Path | None) -> list[Counter]:
    arrival = visit.look_here()  # under ncu, the profiler itself would count as another process
    with tempfile.TemporaryDirectory() as folder:
        setup = Path(folder, "setup.json")
        module = "gemm_ladder.jobs.launch_once"
        command = [sys.executable, "-m", module, order.model_dump_json(), str(setup)]
        timeout = OPENING_SECONDS + order.method.hang_seconds
        calls = profile(command, Path(folder, "export.csv"), timeout, kept)
        visit.arrive(arrival._replace(setup=Setup.model_validate_json(setup.read_text())))
    if len(calls) != len(order.shapes):
        raise NoProfileError(f"A profile is missing: ncu saw {len(calls)} whole calls.")
    stamp, rows = visit.stamp(), []
    for shape, launches in zip(order.shapes, calls, strict=True):
        cells = {"kernel": order.kernel, **shape._asdict(), **stamp}
        for number, launch in enumerate(launches):
            visit.log(f"profiled at {shape}: {launch.name}")
            rows += [
                Counter(
                    launch=number, launch_name=launch.name, metric=name, **value._asdict(), **cells
                )
                for name, value in launch.readings.items()
            ]
    return rows


if __name__ == "__main__":
    run_job(main, ProfileOrder)
