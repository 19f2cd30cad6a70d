"""Where a study keeps its kernels, config and results."""

from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Study:
    root: Path

    @property
    def kernels(self) -> Path:
        return self.root / "kernels"

    @property
    def config_file(self) -> Path:
        return self.root / "config" / "config.yaml"

    @property
    def cards(self) -> Path:
        return self.root / "config" / "gpus"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def templates(self) -> Path:
        return self.root / "report" / "templates"

    def exists(self) -> bool:
        return self.kernels.is_dir() and self.cards.is_dir()


def find_study() -> Study:
    """The study that the working directory is in, else the one that came with the package."""
    return enclosing_study() or bundled_study()


def enclosing_study() -> Study | None:
    here = Path.cwd()
    return next(filter(Study.exists, map(Study, (here, *here.parents))), None)


def bundled_study() -> Study:
    """The copy in a wheel. An editable install has none, and uses its checkout."""
    copy = Study(PACKAGE / "bundled")
    return copy if copy.exists() else Study(PACKAGE.parents[1])


def shown(path: Path) -> Path:
    """A path as short as a message can give it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
