"""Decides what an upgrade does with each file. docs/install.md has the rules as a table."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import PurePath

from gemm_ladder.study.released.copies import WORKFLOW, Digests, Files, digest

HASH_TABLE = "kernels/released_hashes.csv"
SHARED_HEADERS = "kernels/include/"
STAYS = "is edited, and stays"
NAMES_A_FILE = re.compile(rb"""^\s*(?:#\s*include|launcher\s*:)\s*["']?([\w./-]+)""", re.MULTILINE)


class Changes:
    """From the study's files, the digests that it was given, and the files that we ship today."""

    def __init__(self, old: Files, given: Digests, new: Files) -> None:
        self.old, self.given, self.new = old, given, new
        copies = {*given.items(), *((name, digest(content)) for name, content in new.items())}
        users = {
            name for name in old.keys() - {HASH_TABLE} if (name, digest(old[name])) not in copies
        }
        self.own, self.edited = users - given.keys(), users & given.keys()
        self.files = dict(new)  # of the upgraded study
        self.ours = dict(new)  # those that the next upgrade takes for copies
        self.notes: dict[str, str] = {}  # by file

    def decide(self, errors: Callable[[Files], str]) -> None:
        """`errors` renders the report of a study of these files, and returns what went wrong."""
        for name in self.given.keys() - self.old.keys():
            if re.fullmatch(r"report/templates/sections/.+", name):
                self.files.pop(name, None)  # the user has taken it out
        for name in self.own:
            self._hand_over(name)
            if name in self.new:
                self.notes[name] = "is yours, so ours of that name is left out"
        self._decide_kernels()
        if HASH_TABLE in self.old:  # it has the study's own lines too, and a later line stands
            added = self.new[HASH_TABLE] if self._we_changed(HASH_TABLE) else b""
            self.files[HASH_TABLE] = self.old[HASH_TABLE] + added
        self._decide_other_edits(errors)

    def _decide_other_edits(self, errors: Callable[[Files], str]) -> None:
        doubtful = {}
        for name in sorted(name for name in self.edited if not name.startswith("kernels/")):
            uses_internals = name.startswith(WORKFLOW) and not name.startswith("workflow/profiles")
            if not (uses_internals and self._we_changed(name)):
                self.files[name], self.notes[name] = self.old[name], STAYS
                continue
            self.notes[name] = "is edited, and does not fit this version: yours is in the backup"
            if name in self.new and (added := self._added_lines(name)):
                doubtful[name] = (
                    self.new[name] + added,
                    "is upgraded, with your added lines",
                )
            elif name.endswith(".j2"):  # of a rule, a trial would prove little
                doubtful[name] = self.old[name], STAYS
        while doubtful and (said := errors(self.files | {k: v[0] for k, v in doubtful.items()})):
            templates = [name for name in doubtful if f"{name}, line" in said]
            rules = [name for name in doubtful if not name.endswith(".j2")]
            for name in templates or rules or list(doubtful):
                del doubtful[name]
        for name, (text, note) in doubtful.items():
            self.files[name], self.notes[name] = text, note

    def _decide_kernels(self) -> None:
        """An edited kernel becomes the user's, whole, and ours of that name is left out."""
        edited = {name for name in self.edited if name.startswith("kernels/")}
        shared = {name for name in edited if name.startswith(SHARED_HEADERS) and name in self.new}
        theirs = [
            name
            for name in _descriptions(self.old)
            if name in self.own or _reached(self.old, [name]) & (edited - shared)
        ]
        removed = set(map(_stem, _descriptions(self.given))) - set(map(_stem, self.old))
        for name in _descriptions(self.new):
            namesake = next((each for each in theirs if _stem(each) == _stem(name)), None)
            if namesake or _stem(name) in removed:
                for path in {name, name.removesuffix("yaml") + "cu"} - self.own:
                    self.files.pop(path, None)
                    if namesake:
                        self.ours.pop(path, None)
            if namesake:
                why = "is yours" if namesake in self.own else "has an edited file, and is now yours"
                self.notes[namesake] = f"{why}, so our kernel of that name is left out"

        installed = set(_descriptions(self.files)) - self.own
        needed = _reached(self.new, installed)
        for name in _reached(self.old, theirs) - needed | edited:
            self._hand_over(name)
        for name in edited:
            self.notes.setdefault(name, STAYS)
        for name in needed & (shared | self.own):
            if name in shared and not self._we_changed(name):
                self.ours[name] = self.new[name]
            elif name.startswith(SHARED_HEADERS):
                self._put_ours_beside(installed, name)

    def _put_ours_beside(self, descriptions: set[str], header: str) -> None:
        """A kernel looks there first. The user's may lack what our kernels now need."""
        for description in descriptions:
            if header in _reached(self.new, [description]):
                copy = str(PurePath(description).parent / header.removeprefix(SHARED_HEADERS))
                if copy not in self.own | self.edited:
                    self.files[copy] = self.ours[copy] = self.new[header]
        self.notes[header] = "stays for your own kernels, and ours get our version beside them"

    def _hand_over(self, name: str) -> None:
        self.files[name] = self.old[name]
        self.ours.pop(name, None)

    def _we_changed(self, name: str) -> bool:
        return name not in self.new or digest(self.new[name]) != self.given.get(name)

    def _added_lines(self, name: str) -> bytes:
        """What follows our copy, if that is the only edit."""
        lines = self.old[name].splitlines(keepends=True)
        ends = (n for n in range(len(lines)) if digest(b"".join(lines[:n])) == self.given[name])
        return b"".join(lines[next(ends, len(lines)) :])


def _stem(name: str) -> str:
    return PurePath(name).stem


def _descriptions(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if re.fullmatch(r"kernels/.+\.yaml", name))


def _reached(files: Files, descriptions: Iterable[str]) -> set[str]:
    """The files of these kernels: description, source, launcher and headers."""
    found = set()
    for description in map(PurePath, descriptions):
        folders = (*description.parents[:-1], PurePath(SHARED_HEADERS))
        unread, seen = [str(description), str(description.with_suffix(".cu"))], set()
        while unread:
            if (name := unread.pop()) in files and name not in seen:
                seen.add(name)
                for named in map(os.fsdecode, NAMES_A_FILE.findall(files[name])):
                    places = (os.path.normpath(folder / named) for folder in folders)
                    unread += [place for place in places if place in files][:1]
        found |= seen
    return found
