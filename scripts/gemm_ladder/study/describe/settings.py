"""The experiment's settings: config/config.yaml, overridden by `--config`."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeInt

from gemm_ladder.core.describe.cards import split_label, with_label
from gemm_ladder.core.describe.documents import Document, read_yaml, validated
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study
from gemm_ladder.study.describe.sizes import parse_length, parse_shape

Item = TypeVar("Item")
NOT_EMPTY = Field(min_length=1)
# No matrix has a side of six digits that is typed as 128,256, but a vector may be that long.
MAY_BE_GROUPED = {
    **dict.fromkeys(("sizes", "basics_sizes", "quick_sizes"), r"(?<!\d)\d{1,2}[, ]\d{3}(?!\d)"),
    "lengths": r"(?<![\d^*])\d{1,3}([, ]\d{3})+(?!\d)",
}


def _items(value: object) -> list[str]:
    """Snakemake hands over a list, one string with commas or a bare number, by how it was typed."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = re.sub(r"(?<=\d)\s*([xX*\N{MULTIPLICATION SIGN}])\s*(?=\d)", r"\1", text)
    return [item.lower() for item in re.split(r"[\s,;]+", text) if item and value is not None]


def _each(parse: Callable[[str], Item], value: object) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(map(parse, _items(value))))


def _kernel_names(value: object) -> tuple[str, ...] | None:
    if not (names := _each(lambda name: name.replace("-", "_"), value)):
        raise StudyError("kernels is empty: name at least one, or say kernels=all.")
    return None if names == ("all",) else names


def _label(value: object) -> str:
    label = "" if value is None else _word(value)
    if not re.fullmatch(r"([a-z0-9][a-z0-9_-]{0,39})?", label):
        raise StudyError(f"The label {label!r} must be up to 40 letters, digits, - and _.")
    return label


def _card_names(value: object) -> tuple[str, ...]:
    """Split at commas only, since a name may have spaces."""
    items = map(str, value) if isinstance(value, list | tuple) else str(value).split(",")
    names = [split_label(name) for item in items if _unless_auto(name := item.strip())]
    return tuple(with_label(model, _label(label)) for model, label in names)


def _unless_auto(value: object) -> object:
    return None if _word(value) in ("", "auto", "none", "null", "~") else value


def _partitions(value: object) -> dict[str, str]:
    if not isinstance(value := _unless_auto(value) or {}, dict):
        raise StudyError("partitions must name one for each card, as in {a100: gpu, h100: hopper}.")
    return {str(card): str(partition) for card, partition in value.items()}


def _word(value: object) -> str:
    return str(value).strip().lower()


Measure = Literal["auto", "required", "missing", "never"]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Share = Annotated[float, Field(gt=0, lt=1)]
Size = Annotated[Shape, BeforeValidator(lambda size: parse_shape(str(size)))]
Sizes = Annotated[tuple[Shape, ...], BeforeValidator(partial(_each, parse_shape)), NOT_EMPTY]
Lengths = Annotated[tuple[int, ...], BeforeValidator(partial(_each, parse_length)), NOT_EMPTY]
Partition = Annotated[str, Field(pattern=r"^\w[\w.,-]*(:\w[\w.-]*)?$")]  # then a GPU's type, or not
Partitions = Annotated[dict[str, Partition], BeforeValidator(_partitions)]


class Method(Document):
    """The settings that decide how a kernel is timed."""

    sample_seconds: Seconds = 1.0
    max_call_seconds: Seconds = 3.0
    hang_seconds: Seconds = 60.0
    power_seconds: Annotated[float, Field(ge=2, le=3600)] = 3.0
    cpu_seconds: Seconds = 1.0


class Settings(Method):
    gpu: Annotated[tuple[str, ...], BeforeValidator(_card_names)] = ()
    label: Annotated[str, BeforeValidator(_label)] = ""
    device: Annotated[NonNegativeInt | None, BeforeValidator(_unless_auto)] = None
    readme_card: Annotated[str, BeforeValidator(_word)] = ""
    cluster: bool = False
    gres: bool = False
    partitions: Partitions = Field(default_factory=dict)
    measure: Annotated[Measure, BeforeValidator(_word)] = "auto"
    kernels: Annotated[tuple[str, ...] | None, BeforeValidator(_kernel_names)] = None
    experiments: Annotated[tuple[str, ...], BeforeValidator(_items)] = ()
    sizes: Sizes
    basics_sizes: Sizes = _each(parse_shape, "256, 1000, 2048, 4096x2048x1024, 4096")
    quick_sizes: Sizes = (HEADLINE,)
    lengths: Lengths = _each(parse_length, "2^12, 2^16, 2^20, 2^24, 100000007, 2^28")
    cold_l2: bool = False
    profile: bool = True
    profile_size: Size = Shape(2048, 2048, 2048)
    profile_small_size: Size = Shape(512, 512, 512)
    keep_profiles: bool = False
    sm_shares: Annotated[tuple[Share, ...], BeforeValidator(_items), NOT_EMPTY] = (0.25,)
    tune_size: Size = HEADLINE
    tune_seconds: Seconds = 600.0
    random_count: Annotated[int, Field(ge=1, le=10_000)] = 100
    random_seed: NonNegativeInt = 20270104
    operands_size: Annotated[int, Field(ge=128, le=16_384, multiple_of=128)] = 4096

    @property
    def method(self) -> Method:
        return Method(**self.model_dump(include=set(Method.model_fields)))


def doubtful_lists(study: Study, overrides: Mapping[str, Any]) -> Iterator[str]:
    """A line for each list of sizes that may be meant as one number with grouped digits."""
    typed = {_word(k): v for k, v in [*read_yaml(study.config_file).items(), *overrides.items()]}
    for key, pattern in MAY_BE_GROUPED.items():
        if isinstance(text := typed.get(key), str) and (found := re.search(pattern, text)):
            items, joined = _items(text), re.sub(r"\D", "", found[0])
            yield (
                f"{key}={text} was read as {len(items)} {key.split('_')[-1]}: "
                f"{', '.join(items[:-1])} and {items[-1]}. For {joined}, do not group its digits."
            )


def load_settings(study: Study, overrides: Mapping[str, Any]) -> Settings:
    pairs = [*read_yaml(study.config_file).items(), *overrides.items()]
    settings = validated(Settings, {_word(key): value for key, value in pairs}, "config")
    given = set(map(_word, overrides))
    if "sizes" not in given:
        return settings
    # In a call, `sizes` narrows every kernel.
    alike: dict[str, Any] = dict.fromkeys(("basics_sizes", "quick_sizes"), settings.sizes)
    alike["lengths"] = tuple(dict.fromkeys(shape.m for shape in settings.sizes))
    return settings.model_copy(update={k: value for k, value in alike.items() if k not in given})
