"""Sizes each launch of ceilings.cu to fill the card for a millisecond or more."""

from collections.abc import Iterator

import cupy
import numpy as np

from gemm_ladder.launcher import Probe, Program

LOAD_FLOATS = 4  # floats in one load
FLOAT_BYTES = 4
GIGA = 1e9


def prepare(program: Program) -> Iterator[Probe]:
    card, threads = program.card, program.parameters["threads"]
    in_flight, chain_length = program.parameters["in_flight"], program.parameters["chain_length"]
    blocks = card.sm_count * 1024 // threads  # all resident at once, on every architecture
    done = cupy.zeros(blocks * threads, np.float32)

    def probe(name: str, entry: str, rounds: int, *arguments: object) -> Probe:
        is_arithmetic = entry == "ffma"
        count = rounds * in_flight * (chain_length if is_arithmetic else LOAD_FLOATS)
        unit, each = ("GFLOP/s", 2) if is_arithmetic else ("GB/s", FLOAT_BYTES)
        start = program.entry(entry)

        def call() -> None:
            start((blocks,), np.int32(rounds), *arguments, done)

        def did_its_work() -> bool:
            done.fill(0)
            call()
            return float(done.min()) == float(done.max()) == count

        return Probe(name, unit, done.size * count * each / GIGA, call, did_its_work)

    def read_global(name: str, buffer_bytes: int) -> Probe:
        chunk = threads * in_flight * LOAD_FLOATS
        chunks = buffer_bytes // (chunk * FLOAT_BYTES)
        ones = cupy.ones(chunks * chunk, np.float32)
        return probe(name, "read_global", 512, ones, np.uint32(chunks))

    yield probe("ffma", "ffma", 128, np.float32(1))
    yield read_global("dram", min(2**31, card.memory_bytes // 4))
    # A quarter, because a split L2 keeps a copy of the data in each of its halves.
    yield read_global("l2", card.l2_bytes // 4)
    yield probe("shared", "read_shared", 4096, np.float32(1))
