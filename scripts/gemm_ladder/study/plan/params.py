"""What a rule tells its job. That is an input of the rule, so a change runs it again."""

import pickle
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from gemm_ladder.core.compile.nvrtc import nvrtc_version
from gemm_ladder.core.describe.cards import card_id, load_datasheets, split_label
from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.sizes import by_work
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.profile.ncu import find_ncu
from gemm_ladder.study.results.winners import attention_hash

if TYPE_CHECKING:  # it brings in NumPy, which would slow every compile job
    from gemm_ladder.study.plan.plan import Plan


class Params:
    """Each kind is made from the plan and its rule's wildcards."""

    def write(self, path: Path) -> None:
        """The JSON is for Snakemake to follow. The job reads a pickle, whose bytes may vary."""
        write_atomically(path.with_suffix(".pickle"), pickle.dumps(self))
        write_atomically(path, to_json(vars(self)))


def read_params(path: str) -> Any:
    return pickle.loads(Path(path).with_suffix(".pickle").read_bytes())


class CompileParams(Params):
    def __init__(self, plan: "Plan", gpu: str, kernel: str) -> None:
        self.gpu, self.kernel, self.target = gpu, kernel, plan.targets[gpu]
        self.code_hash, self.nvrtc = plan.kernel_on(gpu, kernel).code_hash, nvrtc_version()


class CardParams(Params):
    def __init__(self, plan: "Plan", gpu: str, code_hash: str) -> None:
        if gpu not in plan.slots:
            raise StudyError(f"{gpu} is not a card that this call measures.")
        self.gpu, self.slot = gpu, plan.slots[gpu]
        self.code_hash, self.method = code_hash, plan.settings.method

    def confirm_card(self, found: str) -> None:
        if self.slot.card and found == self.slot.card.name:
            return
        if (model := card_id(found, load_datasheets(find_study()))) != split_label(self.gpu)[0]:
            raise StudyError(f"This job is for {self.gpu}, but found the {found} (gpu={model}).")


class CeilingsParams(CardParams):
    def __init__(self, plan: "Plan", gpu: str) -> None:
        super().__init__(plan, gpu, " ".join(kernel.code_hash for kernel in plan.probes.values()))


class TimeParams(CardParams):
    def __init__(self, plan: "Plan", gpu: str, experiment: str, kernel: str) -> None:
        timed = plan.kernel_on(gpu, kernel)
        super().__init__(plan, gpu, timed.code_hash)
        self.kernel, self.experiment = kernel, plan.table_of(experiment)
        self.baseline_hash = plan.kernels[BASELINE].code_hash
        self.points = plan.points(gpu, experiment, kernel)
        self.hashes_by_type = {x.dtype: timed.in_type(x.dtype).code_hash for x, _ in self.points}


class TuneParams(CardParams):
    def __init__(self, plan: "Plan", gpu: str, kernel: str) -> None:
        described, settings = plan.kernels[kernel], plan.settings
        super().__init__(plan, gpu, described.code_hash)
        self.kernel, self.seconds = kernel, settings.tune_seconds / len(plan.tunable)
        self.dtype = described.types_on(plan.targets[gpu].sm)[0].precision.dtype
        # A tile configuration is chosen by the shape, so such a kernel is tuned at each.
        shapes = settings.sizes if described.configurations else [settings.tune_size]
        # Small ones first, so that each rate can foretell how long the next call will take.
        self.shapes = sorted({each.rounded_up(described.multiples) for each in shapes}, key=by_work)


class ProfileParams(CardParams):
    def __init__(self, plan: "Plan", gpu: str, kernel: str) -> None:
        super().__init__(plan, gpu, plan.kernel_on(gpu, kernel).code_hash)
        self.kernel, self.problems = kernel, plan.profile_problems(gpu, kernel)
        self.keep = plan.settings.keep_profiles
        self.ncu = None if plan.settings.cluster else find_ncu()  # a node's may be another


class TrainParams(CardParams):
    def __init__(self, plan: "Plan", gpu: str, experiment: str) -> None:
        self.experiment, self.attention_hash = experiment, attention_hash(plan.study)
        auto = None if experiment == "attention" else plan.kernel_on(gpu, AUTO)
        super().__init__(plan, gpu, auto.code_hash if auto else self.attention_hash)
        self.pytorch = next((each.version for each in metadata.distributions(name="torch")), "")


class OwnParams(CardParams):
    def __init__(self, plan: "Plan", gpu: str) -> None:
        super().__init__(plan, gpu, "")  # each row gets the hash of the kernel that it names
        self.shapes, self.main_table = plan.settings.sizes, plan.main_table
        names = [name for name in plan.selected if plan.kernels[name].precision == FP32]
        self.verdicts = {name: plan.stored_verdict(gpu, name) for name in names}
