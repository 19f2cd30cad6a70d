"""Orders one stream against all the others, without making the host wait."""

from typing import Any

import cupy
from cuda.bindings import driver

from gemm_ladder.core.gpu.driver import call

CONTEXT_EVENTS_SINCE = 12_050  # older drivers can only reach what the default stream reaches


class EveryStream:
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
