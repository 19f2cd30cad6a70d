"""`new`: adds a kernel of the user's to the study, from our start or from their own code."""

import os
import shutil
from argparse import Namespace
from pathlib import Path

import yaml

from gemm_ladder.core.describe.as_written import include_folders, source_paths
from gemm_ladder.core.describe.kernels import NAME, NAMING, find_descriptions, load_kernel
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.cli import own_code, own_study, try_compile

STARTER = Path(__file__).parent / "starter"
STARTS = {"float32": STARTER, "bfloat16": STARTER / "half", "float16": STARTER / "half"}
LONGEST_NAME = 64  # it becomes part of longer file names


def main(arguments: Namespace) -> None:
    name, study = arguments.name, own_study()
    if not NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise StudyError(f"{name!r} cannot name a kernel: use {NAMING}, up to {LONGEST_NAME} long.")
    sheet = arguments.gpu and try_compile.card_named(arguments.gpu)[1]
    files = (_copies if arguments.file else _starter)(name, arguments, study)
    source, *_, description = files
    places = [description.parent] if arguments.file else files
    if taken := find_descriptions(study).get(name) or next(filter(os.path.lexists, places), None):
        raise StudyError(f"The name {name} is taken by {shown(taken)}: choose another.")
    try:
        for path, content in files.items():
            write_atomically(path, content)
        if sheet:
            print(try_compile.as_text(load_kernel(description, study), sheet), end="\n\n")
    except BaseException:  # half a kernel would stop every run
        for place in places:
            shutil.rmtree(place) if place.is_dir() else place.unlink(missing_ok=True)
        raise
    others = f", {len(files) - 2} more that it needs," * (len(files) > 2)
    print(f"Wrote {shown(source)}{others} and {shown(description)}. To check and time the kernel:")
    print(f"\n  snakemake --cores 1 --config kernels={name}")


def _starter(name: str, arguments: Namespace, study: Study) -> dict[Path, bytes]:
    own_code.refuse_options(arguments, "which --from names", "-D")
    if (dtype := arguments.type or "float32") not in STARTS:
        raise StudyError(f"There is a start in {', '.join(STARTS)}: else bring your own by --from.")
    texts = {kind: read_text(STARTS[dtype] / f"NAME.{kind}") for kind in ("cu", "yaml")}
    return {study.kernels / f"{name}.{k}": texts[k].replace("NAME", name).encode() for k in texts}


def _copies(name: str, arguments: Namespace, study: Study) -> dict[Path, bytes]:
    """In a folder of their own, placed among each other as they were. The description is last."""
    kernel = own_code.kernel_from(arguments.file.strip(), arguments)
    source, *_ = files = list(kernel.files)
    if kernel.description.function:  # a package elsewhere is imported from where it is
        try_compile.check_function(kernel)
        given = source_paths(kernel)
        files = [path for path in files if source.parent in path.parents or path in given]
    used = [each for each in include_folders(kernel) if any(each in f.parents for f in files)]
    top = Path(os.path.commonpath([*(path.parent for path in files), *used]))
    keys = kernel.description.model_dump(mode="json", exclude_defaults=True) | {
        "title": name,
        "source": str(source.relative_to(top)),
        "sources": [str(path.relative_to(top)) for path in source_paths(kernel)[1:]],
        "include": [str(folder.relative_to(top)) for folder in used],
        "multiple_of": {side: int(unit) for side, unit in kernel.description.multiple_of.items()},
    }
    text = "# docs/kernels.md explains every key.\n" + yaml.safe_dump(
        {key: value for key, value in keys.items() if value}, sort_keys=False, width=1000
    )
    folder = study.kernels / name
    copies = {folder / path.relative_to(top): path.read_bytes() for path in files}
    return copies | {folder / f"{name}.yaml": text.encode()}
