"""Attention beside PyTorch's. It is no GEMM, so it has its own problem and row."""

from typing import ClassVar, Literal, NamedTuple

from pydantic import PositiveInt

from gemm_ladder.study.results.rows import Figure, Measured, Name, Parts, Rate, Row


class Case(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    length: int
    head_size: int
    mask: str = "none"  # causal, or a bias that the batch shares and that has a gradient


CASES = {
    "encoder": Case(8, 12, 12, 1024, 64),
    "encoder_causal": Case(8, 12, 12, 1024, 64, "causal"),
    "long": Case(2, 16, 16, 4096, 128),
    "long_causal": Case(2, 16, 16, 4096, 128, "causal"),
    "short": Case(256, 4, 4, 256, 32),
    "short_causal": Case(256, 4, 4, 256, 32, "causal"),
    "grouped": Case(1, 32, 8, 4096, 64, "causal"),
    "pair_bias": Case(256, 4, 4, 256, 32, "bias"),
    "vit": Case(64, 12, 12, 197, 64),
    "whisper": Case(8, 12, 12, 1500, 64),
}
ATTENTION, DIRECTIONS = "attention", ("forward", "both")


class _Attention(Row):
    case: Name
    direction: Literal["forward", "both"]
    batch: PositiveInt
    heads: PositiveInt
    kv_heads: PositiveInt
    length: PositiveInt
    head_size: PositiveInt
    mask: Name
    seconds: Rate | None = None
    vs_baseline: Rate | None = None
    baseline: str = ""  # the fastest of PyTorch's backends
    baseline_seconds: Rate | None = None
    rel_error: Figure | None = None  # the output's, or the worst of it and the gradients
    baseline_rel_error: Figure | None = None
    pytorch: str = ""  # its version


class AttentionTiming(Measured, _Attention):
    table = "builtin/attention"
    key_columns: ClassVar[tuple[str, ...]] = ("case", "direction")


PARTS: Parts = {
    name: (AttentionTiming, [{"case": name, "direction": x} | case._asdict() for x in DIRECTIONS])
    for name, case in CASES.items()
}
