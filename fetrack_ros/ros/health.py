"""Counts, timings and faults, for the log and for `/diagnostics`."""

import threading
import time
from collections import Counter, deque
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

_RECENT_S = 5.0
_TIMINGS_KEPT = 1200


class Health:
    """Both of the node's threads report here."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._lock = threading.Lock()
        names = ("frames_received", "frames_processed", "frames_skipped", "events_received")
        self._counts = Counter(dict.fromkeys(names, 0))
        self._timings_s: dict[str, deque[float]] = {}
        self._last_fault: tuple[str, float] | None = None

    def count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def timed(self, name: str, seconds: float) -> None:
        with self._lock:
            self._timings_s.setdefault(name, deque(maxlen=_TIMINGS_KEPT)).append(seconds)

    def fault(self, name: str, text: str, every_time: bool = False) -> None:
        """Count a fault, and log the first of its name."""
        if every_time or not self._counts[name]:
            self._logger.warning(text)
        self.count(name)
        self._last_fault = text, time.monotonic()

    def status(self, name: str, state: str, model: str) -> DiagnosticStatus:
        with self._lock:
            values = {"state": state, "model": model, **self._counts}
            for stage, seconds in self._timings_s.items():
                ordered = sorted(seconds)
                for label, share in (("median", 0.5), ("p99", 0.99)):
                    values[f"{stage}_{label}_ms"] = (
                        f"{1000 * ordered[int(share * len(ordered))]:.2f}"
                    )
        status = DiagnosticStatus(level=DiagnosticStatus.OK, name=name, message=state)
        if self._last_fault and time.monotonic() - self._last_fault[1] < _RECENT_S:
            status.level, status.message = DiagnosticStatus.WARN, self._last_fault[0]
        status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        return status
