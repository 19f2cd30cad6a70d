"""A stream whose work is confined to some of the SMs, by a green context."""

from cuda.bindings import driver

from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.core.gpu.driver import call


class Partition:
    """At least `wanted` SMs, which the driver hands out in groups. It is never given back."""

    def __init__(self, wanted: int) -> None:
        kind = driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
        try:
            device = call("cuDeviceGet", 0)
            whole = call("cuDeviceGetDevResource", device, kind)
            (part,), _, _ = call("cuDevSmResourceSplitByCount", 1, whole, 0, wanted)
            description = call("cuDevResourceGenerateDesc", [part], 1)
            flags = driver.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
            self._context = call("cuGreenCtxCreate", description, device, flags)
            flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
            self._stream = call("cuGreenCtxStreamCreate", self._context, flags, 0)
        except RuntimeError as error:
            raise MissingToolError(f"green contexts need driver 555 or newer: {error}") from None
        self.sm_count = int(part.sm.smCount)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self._stream)
