"""What is made of NVML's answers on a server, a desktop, WSL2 and a MIG slice."""

from types import SimpleNamespace
from uuid import UUID

import pynvml
import pytest

from gemm_ladder.study.gpu import sensors
from gemm_ladder.study.gpu.sensors import Sensors

SLICE = UUID(int=7)


@pytest.fixture
def nvml(monkeypatch):
    """An answer of None is "not supported", and a dictionary answers by handle."""

    def answering(value):
        def query(key=None, *arguments):
            if (answer := value.get(key) if isinstance(value, dict) else value) is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return answer

        return query

    def sensors_with(**answers):
        handles = {"GetHandleByPciBusId": "card", "GetHandleByUUID": {f"MIG-{SLICE}": "slice"}}
        for name in dir(pynvml):
            if name.startswith("nvmlDeviceGet"):
                value = (handles | answers).get(name.removeprefix("nvmlDevice"))
                monkeypatch.setattr(pynvml, name, answering(value))
        return Sensors("0000:01:00.0", SLICE)

    monkeypatch.setattr(sensors, "LEAVING_SECONDS", 0)
    return sensors_with


def processes(pids):
    return pids and [SimpleNamespace(pid=pid) for pid in pids]


SITUATIONS = {  # pids that compute and that draw, MiB in use, utilisation, and the verdict
    "idle": ([], [], 4, 0, False),
    "a process that rests": ([1], [], 4, 0, True),
    "a container, shown no process": ([], [], 500, 90, True),
    "what ncu leaves behind": ([], [], 500, 0, False),
    "a desktop": ([], [2], 500, 90, False),
    "a desktop whose browser has a context": ([2], [2], 500, 5, False),
    "a program that computes and draws": ([2], [2], 500, 90, True),
    "a process beside a desktop": ([1], [2], 500, 0, True),
    "WSL2 without utilisation": (None, None, 900, None, False),
    "WSL2 while Windows draws": ([], [], 900, 23, False),
    "WSL2 while Windows computes": (None, None, 900, 97, True),
    "no answers": (None, None, None, None, False),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_a_card_is_in_use_only_if_something_computes_on_it(nvml, situation):
    computing, drawing, used_mib, percent, in_use = SITUATIONS[situation]
    card = nvml(
        GetComputeRunningProcesses=processes(computing),
        GetGraphicsRunningProcesses=processes(drawing),
        GetMemoryInfo=used_mib and SimpleNamespace(used=used_mib * 2**20),
        GetUtilizationRates=None if percent is None else SimpleNamespace(gpu=percent),
    )
    assert card.in_use() is in_use


def test_a_job_that_is_only_just_leaving_the_card_is_not_another_process(monkeypatch):
    sightings = iter([True, True, False])
    monkeypatch.setattr(Sensors, "_is_occupied", lambda self: next(sightings))
    assert not Sensors("0000:01:00.0").in_use()


@pytest.mark.parametrize(
    ("mig_mode", "power"),
    [(None, (300, 5, 700)), ([0, 1], (300, 5, 700)), ([1, 1], (None, None, None))],
    ids=["no MIG", "MIG pending", "a slice"],
)
def test_a_slice_has_the_cards_heat_but_not_its_power(nvml, mig_mode, power):
    card = nvml(
        GetMigMode=mig_mode,
        GetPowerUsage=300_000,
        GetTotalEnergyConsumption=5000,
        GetEnforcedPowerLimit=700_000,
        GetTemperature=60,
    )
    reading = card.reading()
    assert (reading["watts"], reading["joules"], card.setup({}).power_limit_watts) == power
    assert reading["celsius"] == 60


@pytest.mark.parametrize("own", [[], [1]])
def test_work_on_another_slice_does_not_count(nvml, own):
    computing = {"card": processes([*own, 2]), "slice": processes(own)}
    assert nvml(GetMigMode=[1, 1], GetComputeRunningProcesses=computing).in_use() == bool(own)
