"""One kernel: its description, the forms that it takes, and how it is launched."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from gemm_ladder.core.describe.backends import LIBRARY, NVCC, NVRTC, PYTHON
from gemm_ladder.core.describe.cards import Card, Datasheet, sm_version
from gemm_ladder.core.describe.descriptions import Description, Level
from gemm_ladder.core.describe.precisions import PRECISIONS
from gemm_ladder.core.describe.shapes import Shape, Size
from gemm_ladder.core.describe.sources import hash_of, sources_of
from gemm_ladder.core.errors import StudyError, WrongTypeError, unknown
from gemm_ladder.core.folders import normalised, shown

if TYPE_CHECKING:
    from gemm_ladder.core.describe.problems import Problem

# Packing, and tensor cores that stay below their peak, use up a lower ceiling than this.
WORTHWHILE_TENSOR_CEILING = 2.0


class Setting(NamedTuple):
    """One way to build a kernel. With nothing given, it is the kernel as described."""

    configuration: str = ""
    changes: tuple[tuple[str, int], ...] = ()  # parameters, by name

    def __str__(self) -> str:
        changes = (f"{name}={value}" for name, value in self.changes)
        return " ".join([self.configuration, *changes]).strip()


def parse_setting(text: str) -> Setting:
    """As in "128x256 stages=3 twins=2"."""
    words = re.sub(r"\s*=\s*", "=", text).split()
    configuration = words.pop(0).lower() if words and "=" not in words[0] else ""
    if not all(re.fullmatch(r"\w+=-?\d+", word) for word in words):
        raise StudyError(f"{text!r} is not a list of parameters, such as tile_k=16 stages=3.")
    pairs = (word.split("=") for word in words)
    return Setting(configuration, tuple(sorted((name, int(value)) for name, value in pairs)))


class Launch(NamedTuple):
    block: tuple[int, ...]
    shared_bytes: int


def cdiv(total: int, part: int) -> int:
    return -(-total // part)


@cache
def _compiled(expression: str) -> Callable[..., Any]:
    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.globals.update(cdiv=cdiv, min=min, max=max)
    return environment.compile_expression(expression, undefined_to_none=False)


@dataclass(eq=False)
class Kernel:
    """It is never changed: `replace` makes another."""

    description_path: Path
    description: Description
    root: Path  # the kernels/ that it lies in: the study's, or the package's
    variant: str = ""
    configuration: str = ""  # its name, if this is one of a kernel's tile configurations
    offered: tuple["Kernel", ...] = ()  # what `auto` chooses from, highest rung first
    # Their speeds on this card, by name. No part of the hash, since a row's `choice` says what ran.
    measured: Mapping[Shape, Mapping[str, float]] = field(default_factory=dict)
    failed: frozenset[str] = frozenset()  # those of them that it must not run on this card
    winners: Mapping[Shape, "Kernel"] = field(default_factory=dict)  # tuned configurations
    dtype: str = ""  # one of several that it has, if not the first
    by_type: Mapping[str, "Kernel"] = field(default_factory=dict)  # `auto`, beyond its first type
    below: "Kernel | None" = None  # the next lower rung of its ladder

    def __post_init__(self) -> None:
        described, path = self.description, self.description_path
        self.name = path.stem
        self.full_name = f"{self.name}.{self.variant}" if self.variant else self.name
        self.operation, self.on_vectors = described.operation, described.operation != "matmul"
        self.precision = PRECISIONS[self.dtype] if self.dtype else described.precisions[0]
        self.is_basic = described.is_basic
        self.is_tunable = bool(described.tuning or described.configurations)
        self.is_compiled = bool(described.entries or described.call)
        self.backend = NVRTC if described.entries else LIBRARY
        if described.as_written:
            self.backend = NVCC if described.call else PYTHON
        level = described.parameters.get("ptxas_level")  # the one that the compiler itself heeds
        self.compile_options = () if level is None else (f"--ptxas-options=-O{level}",)
        # How many products on tensor cores it makes for one of its own type.
        self.tensor_products = described.tensor_products or (1 if self.precision.half else None)
        needs = described.min_compute_capability, self.precision.min_compute_capability
        self.compute_capabilities = max(needs, key=sm_version), described.max_compute_capability
        self.launcher_path = path.with_name(described.launcher) if described.launcher else None
        # A kernel that asks for aligned sizes gets plain, aligned matrices.
        self.takes_any_strides: bool = described.strided and not described.multiple_of
        self.takes_any_strides |= any(kernel.takes_any_strides for kernel in self.offered)
        entries, dtype = described.entries.items(), self.precision.dtype
        self.typed_entries = [name for name, x in entries if described.dtypes or x.dtype == dtype]

    @cached_property
    def types(self) -> dict[str, "Kernel"]:
        """The kernel in each type that it has rows for. Only `auto`'s differ in their hashes."""
        own = {
            each.dtype: self if each == self.precision else replace(self, dtype=each.dtype)
            for each in self.description.precisions
        }
        return own | {dtype: k for dtype, k in self.by_type.items() if k.name == self.name}

    def types_on(self, sm: int) -> list["Kernel"]:
        """For each ladder, the first type that the card runs: it is profiled, and tuned."""
        found: dict[str, Kernel] = {}
        for kernel in sorted(self.types.values(), key=lambda each: not each.runs_on(sm)):
            found.setdefault(kernel.precision.real.ladder, kernel)
        return list(found.values())

    def problem(self, size: Size) -> "Problem":
        """Of a vector's length, or of a shape as a row has it."""
        from gemm_ladder.core.describe.problems import Gemm, VectorOp  # only the study asks

        if isinstance(size, Shape) and not self.on_vectors:
            return Gemm(size, dtype=self.precision.dtype)
        length = size if isinstance(size, int) else size.m
        return VectorOp(length, operation=self.operation, dtype=self.precision.dtype)

    def in_type(self, dtype: str) -> "Kernel":
        known = {**self.by_type, **self.types}
        if dtype in known or dtype in self.description.auto_for:
            return known.get(dtype) or replace(self, dtype=dtype)
        takes = " and ".join(each for each in PRECISIONS if each in known)
        raise WrongTypeError(f"{self.name} takes {takes}, not {dtype}.")

    def variants(self, sm: int | None = None) -> Iterator["Kernel"]:
        """All of them, or those that are meant for one architecture."""
        for name, variant in self.description.variants.items():
            if sm in (None, sm_version(variant.compute_capability)):
                yield replace(self.with_parameters(variant.parameters), variant=name, winners={})

    def with_parameters(self, changes: Mapping[str, int]) -> "Kernel":
        update = {"parameters": {**self.description.parameters, **changes}}
        return replace(self, description=self.description.model_copy(update=update))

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
        described = self.description.model_copy(update={"configurations": {}})
        alone = replace(self, description=described, winners={})
        return {
            name: replace(alone.with_parameters(changes), configuration=name)
            for name, changes in self.description.configurations.items()
        }

    @property
    def source_path(self) -> Path | None:
        """None for a library's kernel, which is a launcher alone."""
        if self.description.source:
            return normalised(self.description_path.parent / self.description.source)
        suffix = self.backend.source_suffix
        return self.description_path.with_suffix(suffix) if suffix else None

    def runs_on(self, sm: int) -> bool:
        least, most = self.compute_capabilities
        return sm_version(least) <= sm and (most is None or sm <= sm_version(most))

    @cached_property
    def multiples(self) -> Shape:
        """The sizes that the kernel takes are whole multiples of these."""
        needs: Mapping[Any, str] = self.description.multiple_of
        sides = "nmk" if self.description.column_major else "mnk"  # it is asked for C' = B' A'
        return Shape(*(self._evaluate(needs.get(side, "1"), least=1) for side in sides))

    def refusal(self, shape: Size) -> str:
        """Why the kernel does not take this size. Empty if it does, as it does any length."""
        if isinstance(shape, int) or not self.description.multiple_of:
            return ""
        sides = zip(Shape._fields, shape, self.multiples, strict=True)
        unmet = [f"{side} to be a multiple of {unit}" for side, size, unit in sides if size % unit]
        return f"needs {' and '.join(unmet)}" if unmet else ""

    def tensor_ceiling(self, card: Card | Datasheet) -> float | None:
        """The most that a kernel on tensor cores can reach, as a multiple of the FP32 peak."""
        products = self.tensor_products
        return card.tensor_ratio / products if products and self.runs_on(card.sm) else None

    @cached_property
    def files(self) -> dict[Path, str]:
        """Those of code as written, which is built where it lies."""
        if not self.description.as_written:
            return {}
        from gemm_ladder.core.describe.as_written import files_of

        return files_of(self)

    sources = cached_property(sources_of)
    code_hash = cached_property(hash_of)

    def launch(self, entry: str) -> Launch:
        shape = self.description.entries[entry]
        block = tuple(self._evaluate(size, least=1) for size in shape.block)
        return Launch(block, self._evaluate(shape.shared_bytes, least=0))

    def grid(self, entry: str, size: Size) -> tuple[int, ...]:
        names = {"m": size, "n": 1, "k": 1} if isinstance(size, int) else size._asdict()
        sides = self.description.entries[entry].grid or ()
        return tuple(self._evaluate(side, least=0, **names) for side in sides)

    def predicted_loads(self, shape: Shape) -> dict[Level, float]:
        """Elements for each element of C, at the levels that the description speaks of."""
        levels = self.description.loads_per_result.items()
        return {level: self._evaluate(text, 0, False, **shape._asdict()) for level, text in levels}

    def check_expressions(self) -> None:
        shape = Shape(1024, 1024, 1024).rounded_up(self.multiples)
        for entry in self.description.entries:
            self.launch(entry)
            self.grid(entry, shape)
        self.predicted_loads(shape)

    def _evaluate(self, expression: str, least: int, whole: bool = True, **names: int) -> Any:
        try:
            value = _compiled(expression)(**self.description.parameters | names)
            is_number = isinstance(value, int | float) and least <= value < math.inf
            if is_number and not (whole and value % 1):
                return int(value) if whole else value
            problem = f"is {value}, not a {'whole ' * whole}number from {least} up"
        except (TemplateError, ArithmeticError, TypeError) as error:
            problem = f"cannot be worked out: {error}"
        raise StudyError(f"{shown(self.description_path)}: {expression!r} {problem}.")


def unsupported_reason(kernel: Kernel) -> str:
    least, most = kernel.compute_capabilities
    span = " or higher" if most is None else "" if most == least else f" to {most}"
    return f"needs compute capability {least}{span}"
