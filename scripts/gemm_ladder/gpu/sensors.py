"""Clocks, throttling and limits, from NVML. What a card does not report is left blank."""

import time
from collections.abc import Callable
from typing import Any

import pynvml

from gemm_ladder.gpu.interface import Clocks, Reading
from gemm_ladder.results.runs import Setup

THROTTLE_REASONS = {
    "power_cap": pynvml.nvmlClocksEventReasonSwPowerCap,
    "power_brake": pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "heat": pynvml.nvmlClocksEventReasonSwThermalSlowdown
    | pynvml.nvmlClocksEventReasonHwThermalSlowdown,
    "hardware_slowdown": pynvml.nvmlClocksEventReasonHwSlowdown,
    "clock_setting": pynvml.nvmlClocksEventReasonApplicationsClocksSetting,
}

# An idle card shows a few MiB in use, and a CUDA context alone takes more than this.
IDLE_BYTES = 128 * 2**20
# NVML's utilisation looks back by up to a second, and so may still show the job before ours.
LEAVING_SECONDS = 3.0


def _if_reported(query: Callable[..., Any], *arguments: object) -> Any:
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


class Sensors:
    def __init__(self, pci_bus_id: str) -> None:
        """By bus id, because NVML's numbering ignores CUDA_VISIBLE_DEVICES."""
        _if_reported(pynvml.nvmlInit)
        self._card = _if_reported(pynvml.nvmlDeviceGetHandleByPciBusId, pci_bus_id)

    def clocks(self) -> Clocks | None:
        sm_mhz = self._ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM)
        bits = self._ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons)
        if sm_mhz is None or bits is None:
            return None
        return Clocks(sm_mhz, frozenset(k for k, mask in THROTTLE_REASONS.items() if bits & mask))

    def reading(self) -> Reading:
        millijoules = self._ask(pynvml.nvmlDeviceGetTotalEnergyConsumption)
        milliwatts = self._ask(pynvml.nvmlDeviceGetPowerUsage)
        return Reading(
            self.clocks(),
            millijoules and millijoules / 1000,
            milliwatts and milliwatts / 1000,
            self._ask(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU),
        )

    def in_use(self) -> bool:
        """Asked before we have a context, so no pid needs comparing: a container's are not NVML's.

        A container may also be shown no process at all, but it still sees their memory.
        A desktop that only draws on the card does not count.
        """
        deadline = time.monotonic() + LEAVING_SECONDS
        while (occupied := self._is_occupied()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return occupied

    def _is_occupied(self) -> bool:
        if self._ask(pynvml.nvmlDeviceGetComputeRunningProcesses):
            return True
        # Version 1 would count what the driver reserves for itself.
        memory = self._ask(pynvml.nvmlDeviceGetMemoryInfo, pynvml.nvmlMemory_v2)
        drawing = self._ask(pynvml.nvmlDeviceGetGraphicsRunningProcesses)
        if not memory or drawing or memory.used <= IDLE_BYTES:
            return False
        # Memory alone is no proof: some can stay in use after ncu has ended.
        utilisation = self._ask(pynvml.nvmlDeviceGetUtilizationRates)
        return utilisation is None or bool(utilisation.gpu)

    def setup(self, versions: dict[str, str]) -> Setup:
        driver = _if_reported(pynvml.nvmlSystemGetDriverVersion)
        milliwatts = self._ask(pynvml.nvmlDeviceGetEnforcedPowerLimit)
        return Setup(
            versions=({"driver": driver} if driver else {}) | versions,
            power_limit_watts=milliwatts and milliwatts / 1000,
            max_sm_mhz=self._ask(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_SM),
            max_memory_mhz=self._ask(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_MEM),
        )

    def _ask(self, query: Callable[..., Any], *arguments: object) -> Any:
        return None if self._card is None else _if_reported(query, self._card, *arguments)
