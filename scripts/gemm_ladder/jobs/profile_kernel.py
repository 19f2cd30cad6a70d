"""Profiles one call of a kernel that has passed its checks."""

import sys
import tempfile
from pathlib import Path

from gemm_ladder.jobs import run_job
from gemm_ladder.jobs.orders import ProfileOrder
from gemm_ladder.jobs.visit import OPENING_SECONDS, Visit
from gemm_ladder.measure.ncu import NoProfileError, profile
from gemm_ladder.results.publish import Parcel
from gemm_ladder.results.rows import Counter
from gemm_ladder.results.runs import Setup
from gemm_ladder.study import find_study


def main(order: ProfileOrder, started: str, timed: str, output: str, log: str) -> None:
    visit = Visit(find_study(), order, started, log)
    try:
        rows = _counters(order, visit) if Parcel.read(Path(timed)).passed else []
    except NoProfileError as error:
        visit.log(str(error))
        parcel = Parcel(notices=[str(error)])
    else:
        parcel = visit.parcel(counters=rows)
    parcel.write(Path(output))


def _counters(order: ProfileOrder, visit: Visit) -> list[Counter]:
    arrival = visit.look_here()  # under ncu, the profiler itself would count as another process
    with tempfile.TemporaryDirectory() as folder:
        setup = Path(folder, "setup.json")
        module = "gemm_ladder.jobs.launch_once"
        command = [sys.executable, "-m", module, order.model_dump_json(), str(setup)]
        timeout = OPENING_SECONDS + order.method.hang_seconds
        records = profile(command, Path(folder, "export.csv"), timeout)
        visit.arrive(arrival._replace(setup=Setup.model_validate_json(setup.read_text())))
    stamp, shape = visit.stamp(), order.shape
    for name in {record["launch"]: record["launch_name"] for record in records}.values():
        visit.log(f"profiled at {shape}: {name}")
    return [
        Counter(kernel=order.kernel, **shape._asdict(), **record, **stamp) for record in records
    ]


if __name__ == "__main__":
    run_job(main, ProfileOrder)
