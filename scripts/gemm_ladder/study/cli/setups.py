"""How the machines of two runs differed."""

from typing import NamedTuple

from gemm_ladder.study.results.runs import Run

LIBRARIES = {"cublas": "cuBLAS", "cupy": "CuPy", "nvrtc": "NVRTC"}


class Difference(NamedTuple):
    what: str
    before: str
    after: str


def differences(before: Run | None, after: Run | None) -> tuple[Difference, ...]:
    """What only one of the two has recorded is left out."""
    old, new = (_facts(run) if run else {} for run in (before, after))
    return tuple(Difference(w, old[w], new[w]) for w in old if new.get(w, old[w]) != old[w])


def _facts(run: Run) -> dict[str, str]:
    card, setup = run.card, run.setup
    figures = {
        "power limit": (setup.power_limit_watts, "W"),
        "highest SM clock": (setup.max_sm_mhz, "MHz"),
        "highest memory clock": (setup.max_memory_mhz, "MHz"),
    }
    return {
        "card": card.name,
        "SM count": str(card.sm_count),
        **{what: f"{figure:g} {unit}" for what, (figure, unit) in figures.items() if figure},
        "driver's CUDA": card.cuda_driver,
        **{LIBRARIES.get(name, name): version for name, version in setup.versions.items()},
        "other process on the card": "yes" if run.card_in_use else "no",
    }
