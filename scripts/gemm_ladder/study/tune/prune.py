"""Rules out, by the compiler alone, the settings that are not worth the card's time."""

from gemm_ladder.core.describe.cards import Multiprocessor
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.tuning import Setting
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.gpu.resources import compile_resources
from gemm_ladder.study.results.rows import Status


def objection(kernel: Kernel, setting: Setting, sm: Multiprocessor) -> str:
    """Empty if there is none. The compiler's cache then holds the code."""
    candidate = kernel.with_setting(setting)
    try:
        candidate.check_expressions()
    except StudyError as error:
        return str(error)
    if candidate.refusal(kernel.multiples):
        return "it would take fewer shapes than the kernel as described"
    if not candidate.is_compiled:
        return ""
    rows, _ = compile_resources(candidate, sm)
    if rows[0].status != Status.OK:
        return rows[0].detail
    if spilled := sum(row.spill_bytes or 0 for row in rows):
        described, _ = compile_resources(kernel.with_setting(Setting(setting.configuration)), sm)
        if spilled > sum(row.spill_bytes or 0 for row in described):
            return f"it spills {spilled} bytes of registers"
    return ""
