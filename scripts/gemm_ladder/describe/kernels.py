"""Kernels: a source, its description, and the hash of all that decides its code."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from gemm_ladder.describe.backends import LIBRARY, NVRTC, Backend
from gemm_ladder.describe.cards import Datasheet, sm_version
from gemm_ladder.describe.descriptions import Description, Level, Parameters
from gemm_ladder.describe.documents import read_document
from gemm_ladder.describe.precisions import BASELINE as BASELINE
from gemm_ladder.describe.precisions import PRECISIONS, Precision
from gemm_ladder.describe.problems import Gemm, Operation, Problem, VectorOp
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.describe.sources import PARAMETERS, cuda_code, python_code, with_headers
from gemm_ladder.describe.tuning import Setting
from gemm_ladder.errors import StudyError, WrongTypeError, unknown
from gemm_ladder.files import read_text
from gemm_ladder.study import Study, shown

AUTO = "auto"
OUR_FOLDERS = ("basics", "rivals", *(p.ladder for p in PRECISIONS.values()))
PTXAS_LEVEL = "ptxas_level"  # the one parameter that the compiler itself heeds

# Packing, and tensor cores that stay below their peak, use up a lower ceiling than this.
WORTHWHILE_TENSOR_CEILING = 2.0


class Launch(NamedTuple):
    block: tuple[int, ...]
    shared_bytes: int


def cdiv(total: int, part: int) -> int:
    return -(-total // part)


@cache
def _compiled(expression: str) -> Callable[..., Any]:
    environment = SandboxedEnvironment(undefined=StrictUndefined)
    return environment.compile_expression(expression, undefined_to_none=False)


@dataclass(frozen=True, eq=False)
class Kernel:
    description_path: Path
    description: Description
    root: Path  # the study's kernels/
    variant: str = ""
    configuration: str = ""  # its name, if this is one of a kernel's tile configurations
    offered: tuple["Kernel", ...] = ()  # what `auto` chooses from, highest rung first
    # Their speeds on this card, by name. No part of the hash, since a row's `choice` says what ran.
    measured: Mapping[Shape, Mapping[str, float]] = field(default_factory=dict)
    winners: Mapping[Shape, "Kernel"] = field(default_factory=dict)  # tuned configurations
    dtype: str = ""  # one of several that it has, if not the first
    by_type: Mapping[str, "Kernel"] = field(default_factory=dict)  # `auto`, beyond float32

    @property
    def name(self) -> str:
        return self.description_path.stem

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.variant}" if self.variant else self.name

    @property
    def backend(self) -> Backend:
        return NVRTC if self.description.entries else LIBRARY

    @cached_property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype] if self.dtype else self.description.precisions[0]

    @property
    def takes_any_strides(self) -> bool:
        """A kernel that asks for aligned sizes gets plain, aligned matrices."""
        if self.offered:
            return any(kernel.takes_any_strides for kernel in self.offered)
        return self.description.strided and not self.description.multiple_of

    @property
    def operation(self) -> Operation:
        return self.description.operation

    @property
    def on_vectors(self) -> bool:
        return self.operation != "matmul"

    @property
    def is_basic(self) -> bool:
        return self.description.is_basic

    @property
    def typed_entries(self) -> list[str]:
        entries = self.description.entries
        return [name for name in entries if entries[name].dtype == self.precision.dtype]

    def problem(self, size: Shape | int) -> Problem:
        """Of a vector's length, or of a shape as a row has it."""
        if not self.on_vectors:
            assert isinstance(size, Shape)
            return Gemm(size, dtype=self.precision.dtype)
        length = size if isinstance(size, int) else size.m
        return VectorOp(length, operation=self.operation, dtype=self.precision.dtype)

    def in_type(self, dtype: str) -> "Kernel":
        if dtype == self.precision.dtype:
            return self
        if dtype in self.by_type:
            return self.by_type[dtype].in_type(dtype)
        known = [*(each.dtype for each in self.description.precisions), *self.by_type]
        if dtype not in (*known, *self.description.auto_for):
            raise WrongTypeError(f"{self.name} takes {' and '.join(known)}, not {dtype}.")
        return replace(self, dtype=dtype)

    def variants(self, sm: int | None = None) -> Iterator["Kernel"]:
        """All of them, or those that are meant for one architecture."""
        for name, variant in self.description.variants.items():
            if sm in (None, sm_version(variant.compute_capability)):
                yield replace(self.with_parameters(variant.parameters), variant=name, winners={})

    def with_parameters(self, changes: Mapping[str, int]) -> "Kernel":
        return self._described(parameters={**self.description.parameters, **changes})

    def with_setting(self, setting: Setting) -> "Kernel":
        if setting.configuration and setting.configuration not in self.configurations:
            raise StudyError(f"{self.name} has no configuration {setting.configuration!r}.")
        for name, _ in setting.changes:
            if name not in self.description.parameters:
                raise unknown(f"parameter of {self.name}", name, self.description.parameters)
        kernel = self.configurations[setting.configuration] if setting.configuration else self
        return kernel.with_parameters(dict(setting.changes)) if setting.changes else kernel

    def may_try(self, setting: Setting) -> bool:
        """Whether the description still lists each of its values."""
        listed = self.description.tuning
        return all(value in listed.get(name, ()) for name, value in setting.changes)

    @cached_property
    def configurations(self) -> dict[str, "Kernel"]:
        """Its tile configurations, each as a kernel of its own."""
        alone = replace(self._described(configurations={}), winners={})
        return {
            name: replace(alone.with_parameters(changes), configuration=name)
            for name, changes in self.description.configurations.items()
        }

    def _described(self, **changes: Any) -> "Kernel":
        return replace(self, description=self.description.model_copy(update=changes))

    @property
    def source_path(self) -> Path | None:
        """None for a library's kernel, which is a launcher alone."""
        suffix = self.backend.source_suffix
        return self.description_path.with_suffix(suffix) if suffix else None

    @property
    def launcher_path(self) -> Path | None:
        launcher = self.description.launcher
        return self.description_path.with_name(launcher) if launcher else None

    def runs_on(self, sm: int) -> bool:
        return sm >= sm_version(self.description.min_compute_capability)

    @cached_property
    def multiples(self) -> Shape:
        """The sizes that the kernel takes are whole multiples of these."""
        needs: Mapping[Any, str] = self.description.multiple_of
        return Shape(*(self._evaluate(needs.get(side, "1"), least=1) for side in Shape._fields))

    def refusal(self, shape: Shape) -> str:
        """Why the kernel does not take this shape. Empty if it does."""
        sides = zip(Shape._fields, shape, self.multiples, strict=True)
        unmet = [f"{side} to be a multiple of {unit}" for side, size, unit in sides if size % unit]
        return f"needs {' and '.join(unmet)}" if unmet else ""

    @property
    def compile_options(self) -> tuple[str, ...]:
        """Those that come on top of the backend's."""
        level = self.description.parameters.get(PTXAS_LEVEL)
        return () if level is None else (f"--ptxas-options=-O{level}",)

    @property
    def is_tunable(self) -> bool:
        return bool(self.description.tuning or self.description.configurations)

    def tensor_ceiling(self, card: Datasheet) -> float | None:
        """The most that a kernel on tensor cores can reach, as a multiple of the FP32 peak."""
        products = self.description.tensor_products
        if products is None or not self.runs_on(card.sm):
            return None
        return card.tensor_fp16_tflops / products / card.fp32_tflops

    @cached_property
    def sources(self) -> dict[str, str]:
        """The .cu file, then each header of the study that it reaches, by the name that it uses."""
        if self.source_path is None:
            return {}
        found = with_headers(self.source_path, self.root)
        # Without those that only a launcher reads, so that tuning one compiles nothing again.
        words = set(re.findall(r"\w+", " ".join(found.values())))
        found[PARAMETERS] = "#pragma once\n" + "".join(
            f"constexpr int {name} = {value};\n"
            for name, value in self.description.parameters.items()
            if name in words or not (self.description.launcher and self.description.tuning)
        )
        return found

    @cached_property
    def code_hash(self) -> str:
        """Follows what decides the code that runs, and not comments, layout or place."""
        launch = self.description.model_dump(
            include={
                *("operation", "parameters", "configurations", "entries"),
                *("min_compute_capability", "multiple_of"),
            },
            exclude_defaults=True,
        )
        launch |= {f"at {shape}": winner.code_hash for shape, winner in self.winners.items()}
        launch |= {f"or {kernel.name}": kernel.code_hash for kernel in self.offered}
        launcher = self.launcher_path and python_code(read_text(self.launcher_path))
        backend = self.backend.name, self.backend.version, self.backend.options
        expressions = json.dumps(launch, sort_keys=True).replace(" ", "")
        parts = json.dumps([cuda_code(self.sources), expressions, launcher, backend])
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

    def launch(self, entry: str) -> Launch:
        shape = self.description.entries[entry]
        block = tuple(self._evaluate(size, least=1) for size in shape.block)
        return Launch(block, self._evaluate(shape.shared_bytes, least=0))

    def grid(self, entry: str, shape: Shape) -> tuple[int, ...]:
        sizes = self.description.entries[entry].grid or ()
        return tuple(self._evaluate(size, least=0, **shape._asdict()) for size in sizes)

    def predicted_loads(self, shape: Shape) -> dict[Level, float]:
        """Floats for each element of C, at the levels that the description speaks of."""
        return {
            level: self._calculate(expression, 0, whole=False, names=shape._asdict())
            for level, expression in self.description.loads_per_result.items()
        }

    def check_expressions(self) -> None:
        shape = Shape(1024, 1024, 1024).rounded_up(self.multiples)
        for entry in self.description.entries:
            self.launch(entry)
            self.grid(entry, shape)
        self.predicted_loads(shape)

    def _evaluate(self, expression: str, least: int, **names: int) -> int:
        return int(self._calculate(expression, least, whole=True, names=names))

    def _calculate(self, expression: str, least: int, whole: bool, names: Parameters) -> float:
        where = f"{shown(self.description_path)}: {expression!r}"
        try:
            value: float = _compiled(expression)(
                cdiv=cdiv, min=min, max=max, **(self.description.parameters | names)
            )
            is_number = isinstance(value, int | float) and least <= value < math.inf
            if not is_number or (whole and value % 1):
                wanted = "whole number" if whole else "number"
                raise StudyError(f"{where} is {value}, not a {wanted} from {least} up.")
        except (TemplateError, ArithmeticError, TypeError) as error:
            raise StudyError(f"{where} cannot be worked out: {error}.") from None
        return value


def load_kernel(path: Path, study: Study) -> Kernel:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", path.stem) or path.stem in (AUTO, "all"):
        raise StudyError(
            f"{shown(path)} needs another name: a lower-case letter, then letters, digits or _, "
            "and neither 'auto' nor 'all'."
        )
    kernel = Kernel(path, read_document(Description, path), study.kernels)
    # Meet a missing file or a bad expression now, not in the middle of a run.
    assert kernel.code_hash
    for each in (kernel, *kernel.configurations.values()):
        each.check_expressions()
    return kernel


def load_kernels(study: Study) -> dict[str, Kernel]:
    """Every kernel of the study: the rungs in order, the others, the baseline, the basics."""
    for source in study.kernels.glob("[!.]*.cu"):
        if not source.with_suffix(".yaml").is_file():
            raise StudyError(f"{shown(source)} needs a description, {source.stem}.yaml, beside it.")
    paths = {path.stem: path for path in find_descriptions(study)}
    return with_auto(load_kernel(path, study) for path in paths.values())


def find_descriptions(study: Study) -> list[Path]:
    """Of two with one name the later stands: the user's over ours, and the one nearer the top."""
    found = {}
    for path in study.kernels.rglob("[!.]*.yaml"):
        folders = path.relative_to(study.kernels).parts[:-1]
        if folders and (folders[0] == "ceilings" or any(name[0] == "." for name in folders)):
            continue
        if not folders or re.search(r"^(title|idea) *:", read_text(path), re.MULTILINE):
            found[path] = (not folders or folders[0] not in OUR_FOLDERS, -len(folders), path)
    return sorted(found, key=found.__getitem__)


def with_auto(kernels: Iterable[Kernel]) -> dict[str, Kernel]:
    """The kernels in their order, and `auto`, which has no file: it stands for those that offer."""
    found = [kernel for kernel in kernels if kernel.name != AUTO]
    offered = [kernel for kernel in found if kernel.description.auto]
    if offered:
        offered.sort(key=lambda kernel: (-(kernel.description.rung or 0), kernel.name))
        description = Description.model_construct(
            title="Automatic choice",
            idea="Each call takes the kernel that a model expects to be fastest for its shape.",
            experiments=("host_cost", "random_shapes"),
            min_compute_capability=min(
                (kernel.description.min_compute_capability for kernel in offered), key=sm_version
            ),
        )
        path = offered[0].description_path.with_stem(AUTO)
        found.sort(key=lambda kernel: kernel.name, reverse=True)  # the first by name stands
        by_type: dict[str, Kernel] = {t: k for k in found for t in k.description.auto_for}
        auto = Kernel(path, description, offered[0].root, offered=tuple(offered))
        found.append(replace(auto, by_type=by_type))
    found.sort(key=_place)
    return {kernel.name: kernel for kernel in found}


def _place(kernel: Kernel) -> tuple[Any, ...]:
    rung = kernel.description.rung
    aside = (kernel.is_basic, kernel.on_vectors, list(PRECISIONS).index(kernel.precision.dtype))
    return *aside, kernel.name == BASELINE, rung is None, rung, kernel.name


def with_variants(kernels: Mapping[str, Kernel]) -> dict[str, Kernel]:
    return {k.full_name: k for kernel in kernels.values() for k in (kernel, *kernel.variants())}


def load_ceilings(study: Study) -> Kernel:
    return load_kernel(study.kernels / "ceilings" / "ceilings.yaml", study)


def kernel_named(name: str, kernels: Mapping[str, Kernel]) -> Kernel:
    if name not in kernels:
        raise unknown("kernel", name, kernels)
    return kernels[name]
