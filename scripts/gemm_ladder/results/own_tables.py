"""Tables that a user has added to a card's folder. Their columns are whatever the file says."""

import re
from pathlib import Path

from gemm_ladder.files import read_text
from gemm_ladder.results.rows import Row
from gemm_ladder.results.tables import read_table

Cells = dict[str, str]


def read_own_table(folder: Path, name: str) -> list[Cells]:
    path = folder / f"{name}.csv"
    text = read_text(path) if path.exists() else ""
    first_cell = re.search(r'[^\s",;|][^\t\r\n",;|]*', text)
    if not first_cell:
        return []
    # The reader knows the header by a column. A table made by hand may have no run_id.
    landmark = "run_id" if "run_id" in text else first_cell[0].strip()

    class OwnRow(Row):
        table = name
        key_columns = (landmark,)
        one_row_a_key = False

    return [row.model_dump() for row in read_table(folder, OwnRow)]
