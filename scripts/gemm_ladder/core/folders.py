"""Where a study keeps its files, and where the package keeps those that the study does not hold."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gemm_ladder.core.errors import StudyError

PACKAGE = Path(__file__).resolve().parents[1]
# Names a study whoever owns it. The Snakefile sets it for its jobs.
STUDY_VARIABLE = "GEMM_LADDER_STUDY"


@dataclass(unsafe_hash=True)
class Study:
    """Its attributes are its own folders. `layers`, `find` and `files` look in the package too."""

    root: Path

    def __post_init__(self) -> None:
        self.kernels = self.root / "kernels"
        self.config_file = self.root / "config/config.yaml"
        self.cards = self.root / "config/gpus"
        self.results = self.root / "results"
        self.report = self.root / "report"
        self.templates = self.report / "templates"
        self.scripts = self.root / "scripts"

    @property
    def is_checkout(self) -> bool:
        """Then our kernels, cards and templates are its own, whichever package is installed."""
        return (self.scripts / PACKAGE.name).is_dir()

    @property
    def layers(self) -> tuple["Study", ...]:
        """Where a kernel, card or template is looked for, in that order."""
        return (self,) if self.is_checkout or self == bundled_study() else (self, bundled_study())

    def find(self, name: str) -> Path:
        """The file of this name from the root, as in config/gpus/t4.yaml. It may not exist."""
        paths = (layer.root / name for layer in self.layers)
        return next(filter(Path.exists, paths), self.root / name)

    def files(self, pattern: str) -> list[Path]:
        """All that match from the root, by name. The study's hides the package's of that name."""
        found = {
            path.relative_to(layer.root): path
            for layer in reversed(self.layers)
            for path in layer.root.glob(pattern)
        }
        return [found[name] for name in sorted(found)]

    def exists(self) -> bool:
        return (self.root / "Snakefile").is_file() and self.config_file.is_file()


def find_study() -> Study:
    """The study that the working directory is in, else the one that came with the package."""
    return enclosing_study() or bundled_study()


def enclosing_study() -> Study | None:
    """A study's launchers are run, so none counts that is another user's, or above a git root."""
    if named := os.environ.get(STUDY_VARIABLE):
        if not (study := Study(Path(named).resolve())).config_file.is_file():
            raise StudyError(f"{STUDY_VARIABLE} is {named}, which has no config/config.yaml.")
        return study
    here = Path.cwd()
    for study in map(Study, (here, *here.parents)):
        with suppress(OSError):
            parts = (study.root, study.root / "Snakefile", study.config_file)
            if study.exists() and all(part.stat().st_uid == os.geteuid() for part in parts):
                return study
        if os.path.lexists(study.root / ".git"):
            break
    return None


def bundled_study() -> Study:
    """The copy in a wheel. An editable install has none, and uses its checkout."""
    copy = PACKAGE / "bundled"
    return Study(copy if copy.is_dir() else PACKAGE.parents[1])


def normalised(path: Path) -> Path:
    """Absolute and without `..`, but through the same links."""
    return Path(os.path.normpath(path.absolute()))


def shown(path: Path) -> Path:
    """A path as short as a message can give it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
