"""The record of a run: the card and the software that a row's `run_id` stands for."""

import hashlib
import json
from pathlib import Path

from pydantic import AwareDatetime, Field

from gemm_ladder.core.describe.cards import PUBLISHED, DriverFacts
from gemm_ladder.core.describe.documents import Document, read_merged_text, validated
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, shown

FORMAT_VERSION = 1
MERGED = "merged"  # an empty file in the folder of a run that came from someone else's study


class Setup(Document):
    """What only a process that has opened the card can tell."""

    versions: dict[str, str] = Field(default_factory=dict)
    power_limit_watts: float | None = None
    max_sm_mhz: int | None = None
    max_memory_mhz: int | None = None


class Run(Document):
    format_version: int = FORMAT_VERSION
    started: AwareDatetime
    commit: str | None
    card: DriverFacts
    setup: Setup = Setup()
    # By another process, as a job arrived. Left out if false, as the id is a digest of the text.
    card_in_use: bool = Field(default=False, exclude_if=lambda in_use: not in_use)

    @property
    def run_id(self) -> str:
        """One per call of Snakemake, unless its jobs met different machines or conditions."""
        digest = hashlib.sha256(self.model_dump_json().encode()).hexdigest()
        return f"{self.started:%Y%m%dT%H%M%SZ}-{digest[:6]}"


def run_folder(card_folder: Path, run_id: str) -> Path:
    return card_folder / "runs" / run_id


def card_folders(results: Path) -> list[Path]:
    folders = results.glob("[!.]*")
    return sorted(folder for folder in folders if folder.is_dir() and folder.name != PUBLISHED)


def cards_in(place: Path) -> list[Path]:
    """The cards' folders of a study or its results folder, or the one that `place` is."""

    def is_a_card(folder: Path) -> bool:
        return (folder / "runs").is_dir() or any(folder.glob("*.csv"))

    if Study(place).exists() or Study(place).results.is_dir():
        return card_folders(Study(place).results)
    cards = list(filter(is_a_card, card_folders(place)))
    if place.name == "results" and place.is_dir():
        return cards
    if is_a_card(place):
        return [place]
    if not cards:
        raise StudyError(f"{place} is not a study, its results folder or a card's folder.")
    return cards


def read_runs(card_folder: Path) -> dict[str, Run]:
    """A card's runs by id, oldest first."""
    return {path.parent.name: _read(path) for path in sorted(card_folder.glob("runs/*/run.json"))}


def _read(path: Path) -> Run:
    try:
        content = json.loads(read_merged_text(path))
    except json.JSONDecodeError as error:
        raise StudyError(f"{shown(path)}, line {error.lineno}: not valid JSON.") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if version is None:
        raise StudyError(f"{shown(path)} is not the record of a run: it has no format_version.")
    if str(version) != str(FORMAT_VERSION):
        raise StudyError(
            f"{shown(path)} has format version {version}, and this gemm-ladder reads version "
            f"{FORMAT_VERSION}: update gemm-ladder."
        )
    return validated(Run, content, str(shown(path)))
