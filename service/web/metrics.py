"""Prometheus metrics."""

from collections.abc import Iterator, Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ..engine import Engine
from .admission import Admission

_BUCKETS = [step * 10.0**power for power in range(-5, 2) for step in (1, 3)]


class Metrics(Collector):
    def __init__(self, engine: Engine, admission: Admission) -> None:
        self._engine, self._admission = engine, admission
        self.registry = CollectorRegistry()
        requests = Counter("poolhouse_requests", "Requests answered", ["operator", "status"], registry=self.registry)
        phases = Histogram(
            "poolhouse_phase_seconds", "Time in each phase", ["phase"], buckets=_BUCKETS, registry=self.registry
        )
        self._requests, self._phases = cache(requests.labels), cache(phases.labels)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def record(self, operator: str, status: int, seconds: Mapping[str, float]) -> None:
        self._requests(operator, status).inc()
        for phase, spent in seconds.items():
            self._phases(phase).observe(spent)

    def collect(self) -> Iterator[Metric]:
        waiting = GaugeMetricFamily("poolhouse_queue_depth", "Requests waiting", labels=["size"])
        running = GaugeMetricFamily("poolhouse_running_requests", "Requests given a turn", labels=["size"])
        admitted = GaugeMetricFamily("poolhouse_inflight_bytes", "Memory granted to requests", labels=["size"])
        for size, memory in self._admission.memory.items():
            turns = self._admission.turns[size]
            waiting.add_metric([size], len(memory.waiting) + len(turns.waiting))
            running.add_metric([size], turns.used)
            admitted.add_metric([size], memory.used)
        yield from (waiting, running, admitted)
        yield from self._collect_devices()

    def _collect_devices(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("poolhouse_device_up", "Whether the device is in use", labels=["device"])
        faults = CounterMetricFamily("poolhouse_device_faults", "Times the device was taken out", labels=["device"])
        memory = GaugeMetricFamily("poolhouse_device_memory_bytes", "Device memory", labels=["device", "use"])
        lookups = CounterMetricFamily(
            "poolhouse_program_lookups", "Programs, by where they came from", labels=["device", "source"]
        )
        residents = self._engine.residents.snapshot()
        for index, member in enumerate(self._engine.fleet.members):
            name, device = str(index), member.device
            up.add_metric([name], device is not None)
            faults.add_metric([name], member.faults)
            if device:
                held = sum(
                    stored.charge * (2 if stored.turned else 1) for stored in residents if stored.device is device
                )
                for use, size in {"total": device.info.memory, "resident": held, "idle": device.idle_bytes}.items():
                    memory.add_metric([name, use], size)
                for source in ("memory", "disk", "compiled"):
                    lookups.add_metric([name, source], device.programs.lookups[source])
        yield from (up, faults, memory, lookups)
        yield GaugeMetricFamily("poolhouse_resident_tensors", "Resident tensors", len(residents))
