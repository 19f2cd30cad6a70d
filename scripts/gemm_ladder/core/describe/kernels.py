"""A study's kernels: finding them, their order, and `auto`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.cards import sm_version
from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.documents import read_document
from gemm_ladder.core.describe.kernel import WORTHWHILE_TENSOR_CEILING as WORTHWHILE_TENSOR_CEILING
from gemm_ladder.core.describe.kernel import Kernel as Kernel
from gemm_ladder.core.describe.kernel import cdiv as cdiv
from gemm_ladder.core.describe.kernel import unsupported_reason as unsupported_reason
from gemm_ladder.core.describe.precisions import BASELINE as BASELINE
from gemm_ladder.core.describe.precisions import PRECISIONS
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, shown

AUTO = "auto"
CEILINGS = "kernels/ceilings/ceilings.yaml"
OUR_FOLDERS = ("basics", "rivals", *(p.ladder for p in PRECISIONS.values()))
AUTO_EXPERIMENTS = (
    *("batches", "host_cost", "input_families", "layouts", "operands", "program_shapes"),
    *("random_shapes", "special_products", "thin_shapes"),
)
NAME = re.compile(r"(?!auto$|all$)[a-z][a-z0-9_]*")  # those two are values of settings
NAMING = "a lower-case letter, then letters, digits or _, and neither 'auto' nor 'all'"


def load_kernel(path: Path, study: Study, vet: bool = True) -> Kernel:
    """To `vet` it is to meet a missing file or a bad expression now, and not when it is used."""
    if not NAME.fullmatch(path.stem):
        raise StudyError(f"{shown(path)} needs another name: {NAMING}.")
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
    return with_auto(load_kernel(path, study, vet) for path in find_descriptions(study).values())


def find_descriptions(study: Study) -> dict[str, Path]:
    """By name. Of two with one name, the user's stands over ours, and the one nearer the top."""
    ranked = []
    for depth, layer in enumerate(study.layers):
        for path in layer.kernels.rglob("[!.]*.yaml"):
            top, *_ = folders = path.relative_to(layer.kernels).parts
            if top == "ceilings" or any(name[0] == "." for name in folders):
                continue
            if top == path.name or re.search(r"^(title|idea) *:", read_text(path), re.MULTILINE):
                ranked.append((-depth, top not in OUR_FOLDERS, -len(folders), path))
    return {path.stem: path for *_, path in sorted(ranked)}


def with_auto(kernels: Iterable[Kernel]) -> dict[str, Kernel]:
    """The kernels in their order, and `auto`, which has no file: it stands for those that offer."""
    found, tops = sorted((k for k in kernels if k.name != AUTO), key=_place), dict[str, Kernel]()
    for place, kernel in enumerate(found):
        if kernel.description.rung is not None:
            ladder = kernel.precision.ladder
            found[place] = tops[ladder] = replace(kernel, below=tops.get(ladder))
    autos = [auto for dtype in PRECISIONS if (auto := _auto_in(dtype, found))]
    if autos:
        by_name = sorted(found, key=lambda kernel: kernel.name, reverse=True)  # the first stands
        by_type = {t: k.in_type(t) for k in by_name for t in k.description.auto_for}
        for dtype, kernel in by_type.items():
            # So that its rows say who ran. A kernel of the basics has rows of its own.
            if kernel.name == BASELINE and not kernel.precision.baseline:
                by_type[dtype] = _auto_over([kernel])
        by_type |= {auto.precision.dtype: auto for auto in autos[1:]}
        found.append(replace(autos[0], by_type=by_type))
    return {kernel.name: kernel for kernel in sorted(found, key=_place)}


def _auto_in(dtype: str, kernels: Iterable[Kernel]) -> Kernel | None:
    """The baseline offers itself through `auto_for`, and comes last."""
    able = (k.types[dtype] for k in kernels if dtype in k.types and not k.is_basic)
    offered = [k for k in able if k.description.auto or dtype in k.description.auto_for]
    if all(kernel.name == BASELINE for kernel in offered):
        return None
    offered.sort(key=lambda k: (k.name == BASELINE, -(k.description.rung or 0), k.name))
    return _auto_over(offered)


def _auto_over(offered: list[Kernel]) -> Kernel:
    needs = (kernel.description.min_compute_capability for kernel in offered)
    description = Description.model_construct(
        title="Automatic choice",
        idea="Each call takes the kernel that was measured, or is expected, to be fastest for it.",
        dtypes=(offered[0].precision.dtype,),
        experiments=AUTO_EXPERIMENTS,
        min_compute_capability=min(needs, key=sm_version),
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
