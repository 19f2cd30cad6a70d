"""Tables and kernels of a user's that have the name of one which we shipped later."""

from collections.abc import Collection, Iterator
from pathlib import Path

from gemm_ladder.core.describe.kernels import find_descriptions
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.released.names import ASIDE, RELEASED_TABLES, own_table_names
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.tables import table_path

LATER_TABLES = {model.table: model for model in CARD_TABLES if model.table not in RELEASED_TABLES}


def holds_ours(folder: Path, name: str) -> bool:
    """Whether a later table of ours stands, or would stand, under its own name in this folder."""
    return name in LATER_TABLES and table_path(folder, LATER_TABLES[name]).stem == name


def is_taken(study: Study, name: str) -> bool:
    """Whether the name of a later table of ours is also that of one of the user's."""
    cards = (card for card in card_folders(study.results) if (card / f"{name}.csv").exists())
    return name in LATER_TABLES and (
        name in own_table_names(study) or not all(holds_ours(card, name) for card in cards)
    )


def make_room(folder: Path, name: str) -> None:
    """Moves our rows aside, if they are where the user's are about to go."""
    if holds_ours(folder, name) and (path := folder / f"{name}.csv").exists():
        path.rename(path.with_stem(ASIDE + name))


def notices(study: Study, taken_rules: Collection[str]) -> Iterator[str]:
    tables = [name for name in LATER_TABLES if is_taken(study, name)]
    for kind, names in (("rule", sorted(taken_rules)), ("table", tables)):
        yield from (f"The {kind} {name} is yours, so ours is {ASIDE}{name}." for name in names)
    paths = find_descriptions(study)
    standing = {path.stem: path for path in paths}
    for path in paths:
        if path != standing[path.stem]:
            yield f"{shown(standing[path.stem])} takes the place of {shown(path)}."
