"""Kernels: a source, its description, and the hash of all that decides its code."""

import hashlib
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from gemm_ladder.core.describe.backends import LIBRARY, NVCC, NVRTC, PYTHON, Backend
from gemm_ladder.core.describe.cards import Card, Datasheet, sm_version
from gemm_ladder.core.describe.descriptions import Description, Level, Parameters
from gemm_ladder.core.describe.documents import read_document
from gemm_ladder.core.describe.precisions import BASELINE as BASELINE
from gemm_ladder.core.describe.precisions import PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Operation, Shape, Size
from gemm_ladder.core.describe.sources import (
    PARAMETERS,
    cuda_code,
    imported_names,
    python_code,
    with_headers,
)
from gemm_ladder.core.describe.tuning import Setting
from gemm_ladder.core.errors import StudyError, WrongTypeError, unknown
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, normalised, shown

if TYPE_CHECKING:
    from gemm_ladder.core.describe.problems import Problem

AUTO = "auto"
CEILINGS = "kernels/ceilings/ceilings.yaml"
OUR_FOLDERS = ("basics", "rivals", *(p.ladder for p in PRECISIONS.values()))
AUTO_EXPERIMENTS = (
    *("batches", "host_cost", "input_families", "layouts", "operands", "program_shapes"),
    *("random_shapes", "special_products", "thin_shapes"),
)
AS_WRITTEN_KEYS = {"call", "function", "column_major", "dtypes", "inexact"}
# A launcher that imports no others cannot load a module of the user's.
PLAIN_IMPORTS = {*sys.stdlib_module_names, "gemm_ladder"} - {"importlib", "runpy", "site", "sys"}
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

    @cached_property
    def name(self) -> str:
        return self.description_path.stem

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.variant}" if self.variant else self.name

    @property
    def backend(self) -> Backend:
        if self.description.as_written:
            return NVCC if self.description.call else PYTHON
        return NVRTC if self.description.entries else LIBRARY

    @cached_property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype] if self.dtype else self.description.precisions[0]

    @cached_property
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
        entries, shared = self.description.entries, bool(self.description.dtypes)
        return [name for name in entries if shared or entries[name].dtype == self.precision.dtype]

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
        from gemm_ladder.core.describe.problems import problem_at  # only the study asks

        return problem_at(size, self.operation, self.precision.dtype)

    def in_type(self, dtype: str) -> "Kernel":
        known = {**self.by_type, **self.types}
        if dtype not in known and dtype in self.description.auto_for:
            return replace(self, dtype=dtype)
        if dtype not in known:
            takes = " and ".join(each for each in PRECISIONS if each in known)
            raise WrongTypeError(f"{self.name} takes {takes}, not {dtype}.")
        return known[dtype]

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
        if self.description.source:
            return normalised(self.description_path.parent / self.description.source)
        suffix = self.backend.source_suffix
        return self.description_path.with_suffix(suffix) if suffix else None

    @cached_property
    def launcher_path(self) -> Path | None:
        launcher = self.description.launcher
        return self.description_path.with_name(launcher) if launcher else None

    def runs_on(self, sm: int) -> bool:
        least, most = self.compute_capabilities
        return sm_version(least) <= sm and (most is None or sm <= sm_version(most))

    @cached_property
    def compute_capabilities(self) -> tuple[str, str | None]:
        needs = self.description.min_compute_capability, self.precision.min_compute_capability
        return max(needs, key=sm_version), self.description.max_compute_capability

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

    @property
    def compile_options(self) -> tuple[str, ...]:
        """Those that come on top of the backend's."""
        level = self.description.parameters.get(PTXAS_LEVEL)
        return () if level is None else (f"--ptxas-options=-O{level}",)

    @property
    def is_tunable(self) -> bool:
        return bool(self.description.tuning or self.description.configurations)

    @property
    def tensor_products(self) -> int | None:
        """How many products on tensor cores it makes for one of its own type."""
        return self.description.tensor_products or (1 if self.precision.half else None)

    def tensor_ceiling(self, card: Card | Datasheet) -> float | None:
        """The most that a kernel on tensor cores can reach, as a multiple of the FP32 peak."""
        products = self.tensor_products
        if products is None or not self.runs_on(card.sm):
            return None
        return card.tensor_ratio / products

    @property
    def is_compiled(self) -> bool:
        return bool(self.description.entries or self.description.call)

    @property
    def include_folders(self) -> list[Path]:
        return [normalised(self.description_path.parent / f) for f in self.description.include]

    @property
    def source_paths(self) -> list[Path]:
        more = (normalised(self.description_path.parent / f) for f in self.description.sources)
        return [*filter(None, [self.source_path]), *more]

    @cached_property
    def files(self) -> dict[Path, str]:
        """Those of code as written, which is built where it lies."""
        if not self.description.as_written:
            return {}
        from gemm_ladder.core.describe.as_written import files_of, search_path

        return files_of(self.description, self.source_paths, self.include_folders + search_path())

    @cached_property
    def sources(self) -> dict[str, str]:
        """The .cu file, then each header of the study that it reaches, by the name that it uses."""
        if self.backend != NVRTC or self.source_path is None:
            return {}
        found = with_headers(self.source_path, self.root)
        # Without those that only a launcher reads, so that tuning one compiles nothing again.
        words = set(re.findall(r"\w+", " ".join(found.values())))
        found[PARAMETERS] = "#pragma once\n" + "".join(
            f"constexpr int {name} = {value};\n"
            for name, value in self.description.parameters.items()
            if name in words or not (self.description.launcher and self.description.tuning)
        )
        if half := self.precision.half:
            found[PARAMETERS] += f"using Half = struct {half};\n"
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
        if self.files:
            from gemm_ladder.core.describe.as_written import code_of

            launch |= self.description.model_dump(include=AS_WRITTEN_KEYS, exclude_defaults=True)
            launch["code"] = code_of(self.description, self.files, self.include_folders)
        text = self.launcher_path and read_text(self.launcher_path)
        if self.launcher_path and text and not imported_names(text) <= PLAIN_IMPORTS:
            from gemm_ladder.core.describe.as_written import imported_code

            launch |= {"modules": found} if (found := imported_code(self.launcher_path)) else {}
        launcher = None if text is None else python_code(text)
        backend = self.backend.name, self.backend.version, self.backend.options
        expressions = json.dumps(launch, sort_keys=True).replace(" ", "")
        parts = json.dumps([cuda_code(self.sources), expressions, launcher, backend])
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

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
        try:
            value: float = _compiled(expression)(
                cdiv=cdiv, min=min, max=max, **(self.description.parameters | names)
            )
            is_number = isinstance(value, int | float) and least <= value < math.inf
            if is_number and not (whole and value % 1):
                return value
            problem = f"is {value}, not a {'whole ' * whole}number from {least} up"
        except (TemplateError, ArithmeticError, TypeError) as error:
            problem = f"cannot be worked out: {error}"
        raise StudyError(f"{shown(self.description_path)}: {expression!r} {problem}.")


def unsupported_reason(kernel: Kernel) -> str:
    least, most = kernel.compute_capabilities
    span = " or higher" if most is None else "" if most == least else f" to {most}"
    return f"needs compute capability {least}{span}"


def load_kernel(path: Path, study: Study, vet: bool = True) -> Kernel:
    """To `vet` it is to meet a missing file or a bad expression now, and not when it is used."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", path.stem) or path.stem in (AUTO, "all"):
        raise StudyError(
            f"{shown(path)} needs another name: a lower-case letter, then letters, digits or _, "
            "and neither 'auto' nor 'all'."
        )
    roots = (layer.kernels for layer in study.layers if path.is_relative_to(layer.kernels))
    kernel = Kernel(path, read_document(Description, path), next(roots, study.kernels))
    if vet:
        assert kernel.code_hash
        for each in (kernel, *kernel.configurations.values()):
            each.check_expressions()
    return kernel


def load_kernels(study: Study, vet: bool = True) -> dict[str, Kernel]:
    """Every kernel of the study: the rungs in order, the others, the baseline, the basics."""
    for source in study.kernels.glob("[!.]*.cu"):
        if not source.with_suffix(".yaml").is_file():
            raise StudyError(f"{shown(source)} needs a description, {source.stem}.yaml, beside it.")
    paths = {path.stem: path for path in find_descriptions(study)}
    return with_auto(load_kernel(path, study, vet) for path in paths.values())


def find_descriptions(study: Study) -> list[Path]:
    """Of two with one name the later stands: the user's over ours, and the one nearer the top."""
    return [path for layer in reversed(study.layers) for path in _descriptions_in(layer.kernels)]


def _descriptions_in(kernels: Path) -> list[Path]:
    found = {}
    for path in kernels.rglob("[!.]*.yaml"):
        folders = path.relative_to(kernels).parts[:-1]
        if folders and (folders[0] == "ceilings" or any(name[0] == "." for name in folders)):
            continue
        if not folders or re.search(r"^(title|idea) *:", read_text(path), re.MULTILINE):
            found[path] = (not folders or folders[0] not in OUR_FOLDERS, -len(folders), path)
    return sorted(found, key=found.__getitem__)


def with_auto(kernels: Iterable[Kernel]) -> dict[str, Kernel]:
    """The kernels in their order, and `auto`, which has no file: it stands for those that offer."""
    found = list(_with_rungs_below(sorted((k for k in kernels if k.name != AUTO), key=_place)))
    autos = [auto for dtype in PRECISIONS if (auto := _auto_in(dtype, found))]
    if autos:
        by_name = sorted(found, key=lambda kernel: kernel.name, reverse=True)  # the first stands
        by_type = {t: k.in_type(t) for k in by_name for t in k.description.auto_for}
        # So that its rows say who ran. A kernel of the basics has rows of its own.
        by_type |= {
            dtype: _auto_over([kernel])
            for dtype, kernel in by_type.items()
            if kernel.name == BASELINE and not kernel.precision.baseline
        }
        by_type |= {auto.precision.dtype: auto for auto in autos[1:]}
        found.append(replace(autos[0], by_type=by_type))
    found.sort(key=_place)
    return {kernel.name: kernel for kernel in found}


def _with_rungs_below(kernels: Iterable[Kernel]) -> Iterator[Kernel]:
    tops: dict[str, Kernel] = {}
    for kernel in kernels:
        if kernel.description.rung is None:
            yield kernel
        else:
            ladder = kernel.precision.ladder
            tops[ladder] = replace(kernel, below=tops.get(ladder))
            yield tops[ladder]


def _auto_in(dtype: str, kernels: Iterable[Kernel]) -> Kernel | None:
    """The baseline offers itself through `auto_for`, and comes last."""
    offered = [
        kernel.types[dtype]
        for kernel in kernels
        if dtype in kernel.types
        and not kernel.is_basic
        and (kernel.description.auto or dtype in kernel.description.auto_for)
    ]
    if all(kernel.name == BASELINE for kernel in offered):
        return None
    offered.sort(key=lambda k: (k.name == BASELINE, -(k.description.rung or 0), k.name))
    return _auto_over(offered)


def _auto_over(offered: list[Kernel]) -> Kernel:
    description = Description.model_construct(
        title="Automatic choice",
        idea="Each call takes the kernel that was measured, or is expected, to be fastest for it.",
        dtypes=(offered[0].precision.dtype,),
        experiments=AUTO_EXPERIMENTS,
        min_compute_capability=min(
            (kernel.description.min_compute_capability for kernel in offered), key=sm_version
        ),
    )
    path = offered[0].description_path.with_stem(AUTO)
    return Kernel(path, description, offered[0].root, offered=tuple(offered))


def _place(kernel: Kernel) -> tuple[Any, ...]:
    rung = kernel.description.rung
    groups = [each.ladder or each.dtype for each in PRECISIONS.values()]
    group = groups.index(kernel.precision.ladder or kernel.precision.dtype)
    aside = (kernel.is_basic, kernel.on_vectors, group, kernel.name == BASELINE)
    return (*aside, kernel.description.rival, rung is None, rung, kernel.name)


def with_variants(kernels: Mapping[str, Kernel]) -> dict[str, Kernel]:
    return {k.full_name: k for kernel in kernels.values() for k in (kernel, *kernel.variants())}


def load_probes(study: Study) -> dict[str, Kernel]:
    """By the one ceiling that each measures. `ceilings` measures all the others."""
    paths = study.files("kernels/ceilings/[!.]*.yaml")
    return {p.stem: load_kernel(p, study) for p in (study.find(CEILINGS), *paths)}


def kernel_named(name: str, kernels: Mapping[str, Kernel]) -> Kernel:
    if name not in kernels:
        raise unknown("kernel", name, kernels)
    return kernels[name]
