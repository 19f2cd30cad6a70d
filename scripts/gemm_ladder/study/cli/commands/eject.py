"""Copy a kernel, template or card of ours into the study, to be edited.

    gemm-ladder eject warptile     # with its launcher and its own headers
    gemm-ladder eject 15_primer    # or sections/15_primer.md.j2
    gemm-ladder eject rtx3090

The copy takes the place of ours until you delete it. No file is overwritten.
"""

import argparse
from pathlib import PurePath

from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import bundled_study, enclosing_study, shown
from gemm_ladder.study.layout import SHARED_HEADERS, kernel_files, read_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="its name, or the end of its path")


def main(arguments: argparse.Namespace) -> int:
    if (study := enclosing_study()) is None:
        raise StudyError("This folder is in no study. Lay one out with: gemm-ladder init DIR")
    ours = read_files(bundled_study().root, ["kernels", "report/templates", "config/gpus"])
    name = _named(arguments.name, [name for name in ours if name.endswith((".yaml", ".j2"))])
    names = {name}
    if name.startswith("kernels/"):
        if own := sorted(set(study.kernels.rglob(PurePath(name).name)) - {study.root / name}):
            raise StudyError(f"{shown(own[0])} takes the place of ours already.")
        names = {each for each in kernel_files(ours, name) if not each.startswith(SHARED_HEADERS)}
    for each in sorted(names, key=lambda each: (each == name, each)):  # the description last
        if (path := study.root / each).exists():
            print(f"Kept {shown(path)}, which is there already.")
        else:
            write_atomically(path, ours[each])
            print(f"Wrote {shown(path)}")
    return 0


def _named(typed: str, names: list[str]) -> str:
    wanted = "/" + typed.strip().lower().removeprefix("./").partition(".")[0]
    stems = {name: name.partition(".")[0] for name in names}
    found = [name for name in names if f"/{stems[name].lower()}".endswith(wanted)]
    if not found:
        known = (PurePath(stem).name for stem in stems.values())
        raise unknown("kernel, template or card", typed, set(known))
    if found[1:]:
        raise StudyError(f"{typed} may be {' or '.join(found)}: name it by that path.")
    return found[0]
