"""How many blocks fit on an SM."""

from gemm_ladder.core.describe.cards import Multiprocessor
from gemm_ladder.core.describe.kernels import cdiv

MOST_THREADS_PER_BLOCK = 1024  # on every card that the kernels compile for
WARP = 32
SCHEDULERS = 4
REGISTERS_PER_SCHEDULER = 16_384
REGISTER_UNIT = 256  # a warp's registers are allocated in units of this many


def resident_blocks(
    sm: Multiprocessor, threads: int, registers: int, shared_bytes: int
) -> tuple[int, str]:
    """The blocks that one SM holds at once, and what keeps it from holding more."""
    if threads > MOST_THREADS_PER_BLOCK:
        return 0, "threads"
    warps = cdiv(threads, WARP)
    warp_registers = cdiv(max(registers, 1) * WARP, REGISTER_UNIT) * REGISTER_UNIT
    reserved, unit = sm.traits.shared_bytes_reserved, sm.traits.shared_bytes_unit
    block_shared = cdiv(shared_bytes + reserved, unit) * unit
    limits = {
        "threads": sm.threads_per_sm // WARP // warps,
        "blocks": sm.blocks_per_sm,
        "registers": REGISTERS_PER_SCHEDULER // warp_registers * SCHEDULERS // warps,
        "shared memory": sm.shared_kib_per_sm * 1024 // max(block_shared, 1),
    }
    limiter = min(limits, key=limits.__getitem__)
    return limits[limiter], limiter
