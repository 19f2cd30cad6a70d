"""Works out the upgraded study's files, backs the old ones up, and writes the difference.

An interrupted call is repeated from its backup.
"""

import os
import re
import tempfile
from argparse import Namespace
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import Study, enclosing_study, shown
from gemm_ladder.study.jobs.publish_results import write_library_table
from gemm_ladder.study.layout import Files, read_files
from gemm_ladder.study.migrate.copies import FIRST_RULES, MANIFEST, drop_copies
from gemm_ladder.study.migrate.hashes import rewrite_hashes
from gemm_ladder.study.migrate.names import rename_clashes
from gemm_ladder.study.report.pages.templates import render_pages
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.results.runs import card_folders

PARTS = (
    *("Snakefile", "workflow", "report/templates", "kernels", "docs", "config", "results"),
    *("environment.yml", "*.lock", MANIFEST),
)
UNFINISHED = ".gemm-ladder.upgrading"  # names the backup while an upgrade is under way
PRIVATE_IMPORT = re.compile(rb"^\s*(?:from|import) gemm_ladder\.(?!launcher|torch)", re.MULTILINE)


def main(arguments: Namespace) -> None:
    study = Study(arguments.folder.resolve()) if arguments.folder else enclosing_study()
    if not (study and study.exists()):
        where = arguments.folder or "This folder"
        raise StudyError(f"{where} is no study: name one, as in gemm-ladder upgrade DIR")
    backup, notes = _upgrade(study)
    done = f"Upgraded. The backup is in {shown(backup)}." if backup else "The study is up to date."
    print(*sorted(notes), done, sep="\n")
    kernels = load_kernels(study)
    for folder in card_folders(study.results):
        write_library_table(folder, kernels)


def _upgrade(study: Study) -> tuple[Path | None, list[str]]:
    """Returns the backup, unless nothing had to change, and what the owner should know."""
    root, unfinished = study.root, study.root / UNFINISHED
    backup = root / read_text(unfinished).strip() if unfinished.exists() else None
    source = Study(backup) if backup and backup.is_dir() else study
    old = read_files(source.root, PARTS)
    new, notes = _migrated(source, old)
    if source == study and new == old:
        return None, notes
    if source == study:
        _write(partial := root / "backups" / f"{datetime.now():%Y-%m-%d-%H%M%S}.partial", old)
        backup = partial.rename(partial.with_suffix(""))
        write_atomically(unfinished, f"{backup.relative_to(root)}\n")
    now = read_files(root, PARTS)
    # These two go last, so that until then Snakemake says to upgrade.
    changed = (name for name in old | new if old.get(name) != new.get(name))
    for name in sorted(changed, key=lambda name: (name == FIRST_RULES, name == "Snakefile", name)):
        if now.get(name) not in (old.get(name), new.get(name)):
            notes.append(f"{name} has changed since the upgrade began, and stays.")
        elif name in new:
            write_atomically(root / name, new[name])
        elif (root / name).parent.resolve().is_relative_to(root.resolve()):  # not through a link
            (root / name).unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs((root / name).parent)  # those that it leaves empty
    unfinished.unlink()
    return backup, notes


def _migrated(study: Study, old: Files) -> tuple[Files, list[str]]:
    files, notes = dict(old), list[str]()
    is_old = FIRST_RULES.encode() in old["Snakefile"] and b"WORKFLOW" not in old["Snakefile"]
    edited = drop_copies(files, notes) if is_old and not study.is_checkout else []
    included = re.findall(r'include: "(.+?)"', old["Snakefile"].decode(errors="replace"))
    rename_clashes(files, notes, ours=included if study.is_checkout else [])
    rewrite_hashes(study, files)
    config = "config/config.yaml"
    files[config] = re.sub(rb"(?i)\bcourse_sizes\b", b"basics_sizes", files[config])
    for name in _unfit(files, edited):
        del files[name]
        notes.append(f"{name} is edited, and no longer renders: yours is in the backup.")
    notes += [f"{name} is edited, and takes the place of ours." for name in files.keys() & edited]
    return files, notes + [
        f"{name} imports private names, which have moved: import them from gemm_ladder.launcher."
        for name, content in files.items()
        if name.startswith("kernels/") and PRIVATE_IMPORT.search(content)
    ]


def _unfit(files: Files, edited: list[str]) -> list[str]:
    """The edited templates with which the report fails, if it renders without them."""
    if not (templates := [name for name in edited if name.endswith(".j2")]):
        return []
    unfit = []
    with tempfile.TemporaryDirectory() as folder:
        trial = Study(Path(folder))
        _write(trial.root, {name: files[name] for name in files.keys() - templates})
        try:
            render_pages(results := read_results(trial))
        except StudyError:
            return []
        for name in templates:
            write_atomically(trial.root / name, files[name])
            try:
                render_pages(results)
            except StudyError:
                (trial.root / name).unlink()
                unfit.append(name)
    return unfit


def _write(root: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(root / name, content)
