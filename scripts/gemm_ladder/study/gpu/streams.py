"""What the driver can do with streams, and CuPy cannot."""

from typing import Any

import cupy
from cuda.bindings import driver

from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.core.gpu.driver import call

CONTEXT_EVENTS_SINCE = 12_050  # older drivers can only reach what the default stream reaches


class EveryStream:
    """Orders one stream against all the others, without making the host wait."""

    def __init__(self) -> None:
        versions = call("cuDriverGetVersion"), driver.CUDA_VERSION
        self._has_context_events = min(versions) >= CONTEXT_EVENTS_SINCE
        self._context = call("cuCtxGetCurrent")

    def wait_for(self, stream: Any) -> None:
        """What is queued anywhere from now on starts after what `stream` holds."""
        event = stream.record(cupy.cuda.Event(disable_timing=True))
        if self._has_context_events:
            call("cuCtxWaitEvent", self._context, event.ptr)
        else:
            cupy.cuda.Stream.null.wait_event(event)

    def join(self, stream: Any) -> None:
        """What is queued on `stream` from now on starts after all that is queued anywhere."""
        event = cupy.cuda.Event(disable_timing=True)
        if self._has_context_events:
            call("cuCtxRecordEvent", self._context, event.ptr)
        else:
            event.record(cupy.cuda.Stream.null)
        stream.wait_event(event)


class Partition:
    """A stream on at least `wanted` SMs, which the driver hands out in groups, and for good."""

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
