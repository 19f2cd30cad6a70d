"""The steps of tuning that need the card or the compiler."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.describe.kernel import Setting
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.settings import Method
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError, UnsupportedError
from gemm_ladder.study.gpu.resources import compile_resources
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.isolate import Worker
from gemm_ladder.study.results.rows import Status
from gemm_ladder.study.tune.search import Speeds, next_batch, starting_points

SAME_CODE = "it gives the same code"


class Tuner:
    """Its public steps run in the worker's process."""

    def __init__(self, card: Worker, kernel: Kernel, baseline: Kernel, method: Method) -> None:
        self._card, self._kernel, self._objection = card, kernel, cache(self._find_objection)
        self._benchmark = cache(lambda: Benchmark(card.device, kernel, baseline, method, card.log))
        self._first_with: dict[bytes, Setting] = {}  # each build's machine code
        self.is_ready = card.remote(lambda: bool(self._benchmark()))
        self.next_batch = card.remote(self._next_batch)
        self.compile_all, self.trial = card.remote(self._compile_all), card.remote(self._trial)
        self.check, self.race = card.remote(self._check), card.remote(self._race)

    def _next_batch(self, shape: Shape, rivals: list[Setting], speeds: Speeds) -> list[Setting]:
        starts = starting_points(self._kernel, self._benchmark().card, shape)
        return next_batch(self._kernel, list(dict.fromkeys(starts + rivals)), speeds)

    def _compile_all(self, settings: list[Setting]) -> None:
        """Before any is timed: a busy host could not keep the card fed."""
        with ThreadPoolExecutor(len(settings)) as pool:
            list(pool.map(self._objection, settings))

    def _trial(self, shape: Shape, setting: Setting) -> Columns:
        if reason := self._objection(setting) or self._repeats(setting):
            raise UnsupportedError(reason)
        return self._race(shape, [setting], quick=True)[0]

    def _check(self, _: Shape, setting: Setting) -> bool:
        self._benchmark().checker(self._kernel.with_setting(setting)).check_contract()
        return True

    def _race(self, shape: Shape, settings: list[Setting], quick: bool = False) -> list[Columns]:
        kernels = list(map(self._kernel.with_setting, settings))
        return self._benchmark().race(self._kernel.problem(shape), kernels, quick)

    def _find_objection(self, setting: Setting) -> str:
        """Why, by the compiler alone, a setting is not worth the card's time. Empty if it is."""
        kernel, candidate = self._kernel, self._kernel.with_setting(setting)
        resources = partial(compile_resources, sm=self._card.device.facts)
        try:
            candidate.check_expressions()
        except StudyError as error:
            return str(error)
        if candidate.refusal(kernel.multiples):
            return "it would take fewer shapes than the kernel as described"
        rows = resources(candidate)[0] if candidate.is_compiled else []
        if rows and rows[0].status != Status.OK:
            return rows[0].detail
        if spilled := sum(row.spill_bytes or 0 for row in rows):
            described, _ = resources(kernel.with_setting(Setting(setting.configuration)))
            if spilled > sum(row.spill_bytes or 0 for row in described):
                return f"it spills {spilled} bytes of registers"
        return ""

    def _repeats(self, setting: Setting) -> str:
        """Between two builds of the same code, only noise could choose."""
        if not self._kernel.description.call:
            return ""
        for each in (setting,) if self._first_with else (Setting(), setting):
            built = nvcc.build(self._kernel.with_setting(each), self._card.device.facts.sm)
            first = self._first_with.setdefault(built.machine_code, each)
        return "" if first == setting else f"{SAME_CODE} as {str(first) or 'the defaults'}"
