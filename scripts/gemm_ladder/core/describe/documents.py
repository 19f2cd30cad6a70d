"""Turns what users write into typed records, or into one sentence on what is wrong."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import shown

CONFLICT_MARK = re.compile(r"^(<{7}|>{7})(?![<>])", re.MULTILINE)
MOST_CHARACTERS = 1_000_000  # of a YAML file's values, with its aliases written out
DEEPEST_NESTING = 50


class Document(BaseModel):
    # Validators are built on first use, since most jobs are short and need few of them.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Title = Annotated[str, Field(min_length=1)]
Model = TypeVar("Model", bound=BaseModel)


class _TextLoader(yaml.CBaseLoader):
    """Every value stays text until a model types it, so YAML cannot make 010 eight."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:  # PyYAML would silently take the last
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def read_merged_text(path: Path) -> str:
    """The text of a file that git keeps, and so may have left half merged."""
    text = read_text(path)
    if mark := CONFLICT_MARK.search(text):
        line = text.count("\n", 0, mark.start()) + 1
        advice = f"run gemm-ladder merge {shown(path)}" if path.suffix == ".csv" else "edit it"
        raise StudyError(
            f"{shown(path)}, line {line}: has git's conflict marks ({mark[0]}). "
            f"To keep what both sides added, {advice}."
        )
    return text


def _refuse_endless_yaml(text: str) -> None:
    """Counts from the parser's events, so that nothing is built of a file that is too large."""
    size, anchored = 0.0, {}
    opened: list[tuple[str | None, float]] = []  # each list's anchor, and the size before it
    for event in yaml.parse(text, Loader=_TextLoader):
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1.0
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size, anchored[event.anchor] = size + 1, math.inf  # were it to hold itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = size - before
        if size > MOST_CHARACTERS or len(opened) > DEEPEST_NESTING:
            limit = f"{MOST_CHARACTERS:,} characters or {DEEPEST_NESTING} levels"
            problem = f"with its aliases (*name) written out, it is over the limit of {limit}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast(Any, event.start_mark))


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_merged_text(path)
    try:
        _refuse_endless_yaml(text)
        content = yaml.load(text, Loader=_TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StudyError(f"{shown(path)}{line}: not valid YAML ({error.problem}).") from None
    except yaml.YAMLError:
        raise StudyError(f"{shown(path)} holds characters that YAML does not allow.") from None
    if not isinstance(content, dict):
        raise StudyError(f"{shown(path)} must hold lines of the form `key: value`.")
    return content


def validated(model: type[Model], values: Mapping[str, Any], where: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and "unknown" is the more useful.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
        problem = str(unknown("key", key, model.model_fields))
    elif fault["type"] == "missing":
        problem = f"{key} is missing."
    elif fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    else:
        problem = f"{key} is {fault['input']!r}, but {fault['msg'][0].lower()}{fault['msg'][1:]}."
    raise StudyError(f"{where}: {problem}")


def read_document(model: type[Model], path: Path) -> Model:
    return validated(model, read_yaml(path), str(shown(path)))
