"""Finds the headline table's place in README.md. The Snakefile imports this, so it stays light."""

from pathlib import Path

from gemm_ladder.core.errors import StudyError

README = Path("README.md")
START = "<!-- headline table: start -->"
END = "<!-- headline table: end -->"


def around_the_table(root: Path) -> tuple[bytes, bytes]:
    """The file up to and with the first marker, and from the second on."""
    if not (root / README).is_file():
        raise StudyError(f"There is no {README}: make one with the lines {START} and {END}.")
    text, start, end = (root / README).read_bytes(), START.encode(), END.encode()
    if text.count(start) != 1 or text.count(end) != 1 or text.index(end) < text.index(start):
        raise StudyError(f"{README} needs the line {START} and then {END}, once each.")
    return text[: text.index(start) + len(start)], text[text.index(end) :]
