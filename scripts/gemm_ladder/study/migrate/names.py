"""Renames the owner's rules and tables that have a name which we took after 0.1.0."""

import re
from collections.abc import Collection
from pathlib import PurePath

from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.layout import Files

EXPERIMENTS = ("batches", "layouts", "neighbours", "operands", "thin_shapes", "training")
TABLES = (*EXPERIMENTS, "handed_back", "training_loss")
RULES = (*EXPERIMENTS, "quick", "fp16", "rivals", "identify_card", "render_report", "train_models")
DEFINES = r"^ *(?:rule|checkpoint|use rule .+ as) +"
NAMES_A_RULE = rf"(?m)({DEFINES}|\b(?:rules|checkpoints)\.){{}}\b"
NAMES_A_TABLE = r"""((?:\b|own_)table\(\s*["']){}(?=["'])"""


def rename_clashes(files: Files, notes: list[str], ours: Collection[str]) -> None:
    """`ours` are the files of our own rules, which a checkout holds."""
    sources = [name for name in files.keys() - ours if name.endswith(("Snakefile", ".smk", ".j2"))]
    rules = b"\n".join(files[name] for name in sources if not name.endswith(".j2"))
    taken = " ".join([*files, rules.decode(errors="replace")])

    def rename(kind: str, pattern: str, name: str) -> str:
        free, naming = f"my_{name}", pattern.format(name).encode()
        while re.search(rf"\b{free}\b", taken):
            free = f"my_{free}"
        for source in sources:
            files[source] = re.sub(naming, rb"\1" + free.encode(), files[source])
        notes.append(f"Your {kind} {name} is now {free}, since one of ours has that name.")
        return free

    for name in RULES:
        if re.search(rf"(?m){DEFINES}{name}\b".encode(), rules):
            rename("rule", NAMES_A_RULE, name)
    for name in TABLES:
        stored = (each for each in files if PurePath(each).match(f"results/*/{name}.csv"))
        theirs = [each for each in stored if not _is_ours(name, files[each])]
        if theirs or re.search(rf"""own_table\(\s*["']{name}["']""".encode(), rules):
            free = rename("table", NAMES_A_TABLE, name)
            notes_of_runs = rf"results/.+/{name}\.(columns\.txt|own\.log)"
            for each in theirs + [each for each in files if re.fullmatch(notes_of_runs, each)]:
                _move(files, each, PurePath(each).name.replace(name, free, 1))
        for each in [each for each in files if PurePath(each).match(f"*/*/builtin_{name}.csv")]:
            _move(files, each, f"{name}.csv")


def _is_ours(name: str, table: bytes) -> bool:
    """By the columns that a row of ours cannot do without."""
    (model,) = (model for model in CARD_TABLES if model.table == name)
    start = table[:4096].decode(errors="replace").lower().replace(" ", "_")
    return all(name in start for name, field in model.model_fields.items() if field.is_required())


def _move(files: Files, name: str, new_name: str) -> None:
    if (target := str(PurePath(name).with_name(new_name))) not in files:
        files[target] = files.pop(name)
