"""Clocks, throttling and limits, from NVML. What a card does not report is left blank."""

import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

import pynvml
from cuda.bindings import driver

from gemm_ladder.core.gpu.driver import call, count_cards
from gemm_ladder.study.gpu.interface import Clocks
from gemm_ladder.study.results.runs import Setup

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
# A desktop that NVML does not show us, as under WSL2, keeps the card less busy than this.
BUSY_PERCENT = 50
# NVML's utilisation looks back by up to a second, and so may still show the job before ours.
LEAVING_SECONDS = 3.0


def _if_reported(query: Callable[..., Any], *arguments: object) -> Any:
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def first_cards_sensors() -> "Sensors":
    """It opens no context. A MIG slice has a UUID of its own."""
    count_cards()  # starts the driver
    device = call("cuDeviceGet", 0)
    ask = "cuDeviceGetUuid" + "_v2" * hasattr(driver, "cuDeviceGetUuid_v2")  # CUDA 13 dropped it
    bus_id = bytes(call("cuDeviceGetPCIBusId", 32, device)).partition(b"\0")[0].decode().strip()
    return Sensors(bus_id, UUID(bytes=bytes(call(ask, device).bytes)))


class Sensors:
    def __init__(self, pci_bus_id: str, uuid: UUID | None = None) -> None:
        """By bus id, because NVML's numbering ignores CUDA_VISIBLE_DEVICES."""
        _if_reported(pynvml.nvmlInit)
        self._card = _if_reported(pynvml.nvmlDeviceGetHandleByPciBusId, pci_bus_id)
        # A MIG slice has the card's clocks and heat. But its processes and memory are its own, and
        # the card's power is that of all slices.
        mig_mode = self._ask(pynvml.nvmlDeviceGetMigMode)
        self._is_slice = bool(mig_mode) and mig_mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE
        by_uuid = pynvml.nvmlDeviceGetHandleByUUID
        self._slice = _if_reported(by_uuid, f"MIG-{uuid}") if self._is_slice else None

    def clocks(self) -> Clocks | None:
        sm_mhz = self._ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM)
        bits = self._ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons)
        if sm_mhz is None or bits is None:
            return None
        return Clocks(sm_mhz, frozenset(k for k, mask in THROTTLE_REASONS.items() if bits & mask))

    def reading(self) -> dict[str, Any]:
        """The joules count from when the driver was loaded."""
        millijoules = self._ask_power(pynvml.nvmlDeviceGetTotalEnergyConsumption)
        milliwatts = self._ask_power(pynvml.nvmlDeviceGetPowerUsage)
        return {
            "joules": millijoules and millijoules / 1000,
            "watts": milliwatts and milliwatts / 1000,
            "celsius": self._ask(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU),
        }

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
        processes = pynvml.nvmlDeviceGetComputeRunningProcesses
        if self._is_slice:  # which has no utilisation of its own
            return bool(self._slice and _if_reported(processes, self._slice))
        computing = self._ask(processes) or []
        if drawing := self._ask(pynvml.nvmlDeviceGetGraphicsRunningProcesses):
            # A desktop's programs can be in both lists while they are idle.
            only_computing = any(all(p.pid != d.pid for d in drawing) for p in computing)
            return only_computing or (bool(computing) and self._is_busy())
        # Version 1 would count what the driver reserves for itself.
        memory = self._ask(pynvml.nvmlDeviceGetMemoryInfo, pynvml.nvmlMemory_v2)
        # Memory alone is no proof: it may be Windows', or have stayed in use after ncu ended.
        return bool(computing) or (bool(memory) and memory.used > IDLE_BYTES and self._is_busy())

    def _is_busy(self) -> bool:
        utilisation = self._ask(pynvml.nvmlDeviceGetUtilizationRates)
        return utilisation is not None and utilisation.gpu >= BUSY_PERCENT

    def setup(self, versions: dict[str, str]) -> Setup:
        version = _if_reported(pynvml.nvmlSystemGetDriverVersion)
        milliwatts = self._ask_power(pynvml.nvmlDeviceGetEnforcedPowerLimit)
        return Setup(
            versions=({"driver": version} if version else {}) | versions,
            power_limit_watts=milliwatts and milliwatts / 1000,
            max_sm_mhz=self._ask(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_SM),
            max_memory_mhz=self._ask(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_MEM),
        )

    def _ask_power(self, query: Callable[..., Any]) -> Any:
        return None if self._is_slice else self._ask(query)

    def _ask(self, query: Callable[..., Any], *arguments: object) -> Any:
        return None if self._card is None else _if_reported(query, self._card, *arguments)
