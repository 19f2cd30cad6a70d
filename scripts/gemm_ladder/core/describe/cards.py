"""Cards: what their makers publish, what the driver reports, and what we call them."""

import re
from collections.abc import Mapping
from functools import cache
from math import inf
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from gemm_ladder.core.describe.architectures import ARCHITECTURES, Architecture, architecture_like
from gemm_ladder.core.describe.documents import Document, Title, read_document
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, shown

ComputeCapability = Annotated[str, Field(pattern=r"^\d+\.\d$")]

PUBLISHED = "published"  # the one folder of results/ that is not a card's
LABEL_MARK = "@"  # results/rtx3090@lab is an RTX 3090 with the label "lab"


@cache
def sm_version(compute_capability: str) -> int:
    """8.6 is sm_86."""
    return int(compute_capability.replace(".", ""))


class Multiprocessor(Document):
    """All that compiling for a card and computing occupancy need to know of it."""

    compute_capability: ComputeCapability
    threads_per_sm: PositiveInt
    blocks_per_sm: PositiveInt
    shared_kib_per_sm: PositiveInt

    @property
    def sm(self) -> int:
        return sm_version(self.compute_capability)

    @property
    def traits(self) -> Architecture:
        return architecture_like(self.sm)

    @property
    def limits(self) -> "Multiprocessor":
        return Multiprocessor(**self.model_dump(include=set(Multiprocessor.model_fields)))


class Source(Document):
    title: str
    url: Annotated[str, Field(pattern=r"^https?://[^\s<>]+$")]
    covers: tuple[str, ...]


class Datasheet(Multiprocessor):
    """A file in config/gpus."""

    title: Title
    driver_names: tuple[str, ...]
    architecture: str
    chip: str
    form: Literal["desktop", "laptop", "datacentre"]
    sm_count: PositiveInt
    fp32_lanes_per_sm: PositiveInt
    boost_mhz: PositiveFloat
    fp32_tflops: PositiveFloat
    tensor_fp16_tflops: PositiveFloat
    memory_gb: PositiveFloat
    dram_gbps: PositiveFloat
    l2_mib: PositiveFloat
    power_watts: PositiveFloat
    note: str = ""
    sources: tuple[Source, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_its_architecture(cls, given: Any) -> Any:
        """Its compute capability settles some keys."""
        for sm, known in ARCHITECTURES.items() if isinstance(given, dict) else ():
            if given.get("compute_capability") == f"{sm // 10}.{sm % 10}":
                fixed = {k: value for k, value in known._asdict().items() if k in cls.model_fields}
                return fixed | {"architecture": known.name} | given
        return given

    @property
    def tensor_ratio(self) -> float:
        return self.tensor_fp16_tflops / self.fp32_tflops


class DriverFacts(Multiprocessor):
    """A card as its driver describes it."""

    name: str
    sm_count: int
    boost_mhz: int
    memory_bytes: int
    memory_mhz: int
    memory_bus_bits: int
    l2_bytes: int
    cuda_driver: str
    # Whether the system ends a long kernel, as under WSL2. A run's record does not keep it.
    has_watchdog: bool = Field(default=False, exclude=True)

    @property
    def fp32_lanes_per_sm(self) -> int:
        """The driver does not report this, but the architecture fixes it."""
        return self.traits.fp32_lanes_per_sm

    @property
    def fp32_tflops(self) -> float:
        return self.sm_count * self.fp32_lanes_per_sm * 2 * self.boost_mhz / 1e6

    @property
    def dram_gbps(self) -> float:
        return self.memory_mhz * 2 * self.memory_bus_bits / 8 / 1e3  # two transfers a clock


class Card(NamedTuple):
    """All that is known of the card that a product runs on."""

    facts: DriverFacts
    sheet: Datasheet | None  # its file in config/gpus, if it has one
    measured_tensor_ratio: float | None = None  # of its ceilings: mma.sync's rate over FFMA's

    @property
    def sm(self) -> int:
        return self.facts.sm

    @property
    def tensor_ratio(self) -> float:
        """What our kernels can get from the tensor cores, as a multiple of the FP32 rate.

        The ceiling is measured with mma.sync, which on Hopper gets two thirds of what wgmma does.
        So it overrules the rating only if it is higher, or under half, as on a cut-down card.
        """
        rated = min(self.facts.traits.tensor_ratio, self.sheet.tensor_ratio if self.sheet else inf)
        measured = self.measured_tensor_ratio or rated
        return rated if rated / 2 <= measured <= rated else measured


def load_datasheets(study: Study) -> dict[str, Datasheet]:
    datasheets: dict[str, Datasheet] = {}
    for path in study.files("config/gpus/[!.]*.yaml"):
        if not re.fullmatch(rf"(?!{PUBLISHED}$)[a-z0-9][a-z0-9_-]*", path.stem):
            naming = f"lower-case letters, digits, - and _, and not {PUBLISHED!r}"
            raise StudyError(f"{shown(path)} needs another name: {naming}.")
        datasheets[path.stem] = sheet = read_document(Datasheet, path)
        for name in sheet.driver_names:
            if (first := card_id(name, datasheets)) != path.stem:
                both = f"{first}.yaml and {path.name} in {shown(study.cards)} both have {name!r}"
                raise StudyError(f"{both} as driver_names: give each what nvidia-smi shows.")
    return datasheets


def _squeezed(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def short_name(name: str) -> str:
    return re.sub(r"^(nvidia|geforce|tesla)+|gpu$", "", _squeezed(name))


def card_id(driver_name: str, datasheets: Mapping[str, Datasheet]) -> str:
    """The folder in results/ for a card. Names match whole: an RTX 3090 Ti is no RTX 3090."""
    for gpu, sheet in datasheets.items():
        if _squeezed(driver_name) in map(_squeezed, sheet.driver_names):
            return gpu
    short = short_name(driver_name)
    return f"{short}-other" if short in (*datasheets, PUBLISHED, "") else short


def split_label(gpu: str) -> tuple[str, str]:
    """A folder's name as the card's model and its label, which may be empty."""
    model, _, label = gpu.partition(LABEL_MARK)
    return model, label


def with_label(model: str, label: str) -> str:
    return f"{model}{LABEL_MARK}{label}" if label else model
