"""The few lines that carry a kernel's idea, cut from its source as it is now."""

import textwrap
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.study.report.results import Results

GAP = " ... "


def findings(results: Results) -> dict[str, Any]:
    return {"excerpt_of": excerpt_of}


def excerpt_of(kernel: Kernel) -> str:
    """Empty if any part is gone, as from a copy that someone has edited: half would mislead."""
    pieces, file = [], next(iter(kernel.sources), "")
    for wanted in kernel.description.excerpt:
        if not (found := _find(kernel.sources, wanted)):
            return ""
        if found[0] != file:
            pieces.append(f"// in {PurePath(file := found[0]).name}")
        elif pieces:
            pieces.append("// ...")
        pieces.append(textwrap.dedent("\n".join(found[1])))
    return "\n".join(pieces)


def _find(sources: Mapping[str, str], wanted: str) -> tuple[str, list[str]] | None:
    """The first line that has the last words, back to the nearest that has the first."""
    first, _, last = wanted.partition(GAP)
    for name, text in sources.items():
        lines = [line for line in text.splitlines() if line.strip() and "#pragma" not in line]
        end = next((n + 1 for n, line in enumerate(lines) if (last or first) in line), 0)
        if starts := [n for n, line in enumerate(lines[:end]) if first in line]:
            run = lines[starts[-1] : end]
            for line in lines[end:]:  # the braces that close what it opens
                if line.strip()[0] != "}" or "".join(run).count("{") <= "".join(run).count("}"):
                    break
                run.append(line)
            return name, run
    return None
