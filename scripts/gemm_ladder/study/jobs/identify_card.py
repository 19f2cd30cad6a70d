"""Asks a node's driver about a card that has no file in config/gpus."""

from pathlib import Path

from gemm_ladder.core.describe.cards import short_name, split_label
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.study import gpu


def main(name: str, output: str) -> None:
    try:
        card = gpu.find_card()
    except NoCardError as error:
        raise StudyError(f"This job is for {name}, but found no card ({error}).") from None
    if split_label(name)[0] not in short_name(card.name):
        raise StudyError(f"This job is for {name}, but found the {card.name}.")
    write_atomically(Path(output), card.model_dump_json())
