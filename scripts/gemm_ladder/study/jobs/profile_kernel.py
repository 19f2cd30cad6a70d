"""Profiles a kernel that has passed its checks: one call at each size."""

import pickle
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study import gpu
from gemm_ladder.study.describe.sizes import by_work
from gemm_ladder.study.jobs import read_job
from gemm_ladder.study.jobs.card_job import CardJob
from gemm_ladder.study.jobs.time_kernel import has_passed, verdict
from gemm_ladder.study.measure.benchmark import profile_once
from gemm_ladder.study.measure.isolate import OPENING_SECONDS
from gemm_ladder.study.plan.plan import Expected, Plan
from gemm_ladder.study.profile.ncu import NoProfileError, find_ncu, profile
from gemm_ladder.study.profile.ncu_export import Launch
from gemm_ladder.study.results.rows import Counter
from gemm_ladder.study.results.runs import Run, Setup
from gemm_ladder.study.results.winners import load_tuned


class ProfileJob(CardJob):
    def __init__(self, plan: Plan, gpu: str, kernel: str) -> None:
        super().__init__(plan, gpu)
        settings, tuned = plan.settings, plan.kernel_on(gpu, kernel)
        self.names = {"kernel": kernel, "code_hash": tuned.code_hash}
        self.verdict, self.keep = verdict(plan, gpu, kernel), settings.keep_profiles
        self.ncu = None if settings.cluster else find_ncu()  # a node's may be another
        shapes = sorted({settings.profile_small_size, settings.profile_size}, key=by_work)
        types = filter(plan.wants, tuned.types_on(plan.targets[gpu].sm))
        problems = (
            Gemm(Shape(*(side * precision.profile_scale for side in shape)), dtype=precision.dtype)
            for precision in (typed.precision for typed in types)
            for shape in shapes
        )
        self.problems = [problem for problem in problems if not tuned.refusal(problem.shape)]

    def expected(self) -> list[Expected]:
        problems = self.problems if self.verdict else []
        return [(Counter, self.names | Counter.cells_of(problem)) for problem in problems]

    def measure(self, *_: str) -> None:
        if not has_passed(self.verdict):
            return
        try:
            calls = self._calls()
        except NoProfileError as error:
            self.log(str(error))
            self.staged.notices.append(str(error))
            return
        for problem, launches in zip(self.problems, calls, strict=True):
            cells = self.names | Counter.cells_of(problem)
            for number, launch in enumerate(launches):
                self.log(f"profiled at {problem} in {problem.dtype}: {launch.name}")
                cells |= {"launch": number, "launch_name": launch.name}
                for name, reading in launch.readings.items():
                    self.add(Counter, reading._asdict(), metric=name, **cells)

    def _calls(self) -> list[list[Launch]]:
        """ncu and its program start up before the job's turn, and then wait for that."""
        runs: list[Run] = []
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

            def take_the_card() -> None:
                stack.enter_context(self.turn())
                runs.append(self.look())  # later, the profiler would count as another process
                self.log(runs[0])

            (job := Path(folder, "job.pickle")).write_bytes(pickle.dumps(self))
            command = [sys.executable, "-m", __package__, ".profile_kernel:launch_once", str(job)]
            sm, timeout = (self.slot.card or self.look().card).sm, self.method.hang_seconds
            kept = self.output.with_suffix(".ncu-rep") if self.keep else None
            calls = profile(command, sm, OPENING_SECONDS + timeout, kept, take_the_card)
            opened = Setup.model_validate_json(job.with_name("setup").read_text())
        self.log(runs[0].model_copy(update={"setup": opened}))
        if len(calls) != len(self.problems):
            raise NoProfileError(f"A profile is missing: ncu saw {len(calls)} whole calls.")
        return calls


def launch_once(path: str) -> None:
    """The program that ncu runs: a warm call at each size."""
    job: ProfileJob = read_job(path)
    kernel = load_tuned(job.study, job.gpu)[job.names["kernel"]]
    gpu.load_libraries()
    input()  # comes with the job's turn, and fails if the job has died
    device = gpu.open_device()
    job.confirm_card(device.facts.name)
    Path(path).with_name("setup").write_text(device.setup.model_dump_json())
    for problem in job.problems:
        profile_once(device, kernel.in_type(problem.dtype), problem)
