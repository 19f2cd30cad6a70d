"""`init` and `eject`, which copy files of ours into a study and overwrite none."""

import os
import shlex
from argparse import Namespace
from pathlib import Path, PurePath

from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import bundled_study, shown
from gemm_ladder.study.cli import own_study
from gemm_ladder.study.layout import GITIGNORE, SHARED_HEADERS, frame, kernel_files, read_files


def init(arguments: Namespace) -> None:
    folder = Path(os.path.expanduser(arguments.folder))  # noqa: PTH111 (Path's own raises at ~typo)
    named = frame() | read_files(bundled_study().root, ["results"])
    files = {folder / name: content for name, content in named.items()}
    # A file with the same content is in nobody's way, so an interrupted call can be repeated.
    others = {path for path in files if not (path.is_file() and path.read_bytes() == files[path])}
    others |= {above for path in files for above in path.parents if not above.is_dir()}
    if taken := sorted(filter(os.path.lexists, others)):
        more = f", and so are {len(taken) - 1} more" if taken[1:] else ""
        raise StudyError(
            f"{taken[0]} is in the way{more}. Nothing was written: name a new or empty folder."
        )
    if not os.path.lexists(folder / ".gitignore"):
        files[folder / ".gitignore"] = GITIGNORE
    for path, content in files.items():
        write_atomically(path, content)
    print(f"The study is in {folder}. To run it:\n")
    print(f"  cd {shlex.quote(str(folder))}\n  snakemake --cores 1")


def eject(arguments: Namespace) -> None:
    study, typed = own_study(), arguments.name
    ours = read_files(bundled_study().root, ["kernels", "report/templates", "config/gpus"])
    stems = {name: name.partition(".")[0] for name in ours if name.endswith((".yaml", ".j2"))}
    wanted = "/" + typed.strip().lower().removeprefix("./").partition(".")[0]
    if not (names := [name for name in stems if f"/{stems[name].lower()}".endswith(wanted)]):
        raise unknown("kernel, template or card", typed, {PurePath(s).name for s in stems.values()})
    if names[1:]:
        raise StudyError(f"{typed} may be {' or '.join(names)}: name it by that path.")
    if (name := names[0]).startswith("kernels/"):
        if own := sorted(set(study.kernels.rglob(PurePath(name).name)) - {study.root / name}):
            raise StudyError(f"{shown(own[0])} takes the place of ours already.")
        names = [each for each in kernel_files(ours, name) if not each.startswith(SHARED_HEADERS)]
    for each in sorted(names, key=lambda each: (each == name, each)):  # the description last
        if (path := study.root / each).exists():
            print(f"Kept {shown(path)}, which is there already.")
        else:
            write_atomically(path, ours[each])
            print(f"Wrote {shown(path)}")
