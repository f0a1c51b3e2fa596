"""Asks the server, on a thread of its own, whether the runs in this process should stop."""

import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from http.client import HTTPException
from urllib.request import Request, urlopen

from opentelemetry import context

from ._errors import BrakeError, BrakeReason

PAUSE = 0.05  # seconds between rounds, which lets a burst of spans share one
IDLE_POLL = 1.0  # a run that is quiet here may be looping in another process
TIMEOUT = 2.0
MAX_VERDICTS = 1024

log = logging.getLogger("hopscope")


class Brake:
    def __init__(self, url: str, headers: Mapping[str, str], flush: Callable[[], object]) -> None:
        self._url, self._headers, self._flush = url, dict(headers), flush
        self._verdicts: dict[int, list[BrakeReason]] = {}
        self._failing = False

    def start(self) -> None:
        """Also called in a forked child, where the thread is gone and the lock may be held."""
        self._lock = threading.Lock()
        self._open: dict[int, int] = {}  # span id to trace id
        self._spans_open: Counter[int] = Counter()
        self._changed: set[int] = set()
        self._wake = threading.Event()
        threading.Thread(target=self._watch, name="hopscope-brake", daemon=True).start()

    def check(self, trace_id: int) -> None:
        if (reasons := self._verdicts.get(trace_id)) is not None:
            raise BrakeError(reasons)

    def opened(self, trace_id: int, span_id: int) -> None:
        with self._lock:
            self._open[span_id] = trace_id
            self._spans_open[trace_id] += 1
            if self._spans_open[trace_id] == 1:  # work handed to this process may already be stopped
                self._changed.add(trace_id)
                self._wake.set()

    def closed(self, span_id: int) -> None:
        with self._lock:
            if (trace_id := self._open.pop(span_id, None)) is None:
                return
            self._spans_open[trace_id] -= 1
            if not self._spans_open[trace_id]:
                del self._spans_open[trace_id]
            self._changed.add(trace_id)
            self._wake.set()

    def _watch(self) -> None:
        # Otherwise an HTTP instrumentor would trace every poll.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        next_sweep = 0.0
        while True:
            self._wake.wait(IDLE_POLL)
            with self._lock:
                self._wake.clear()
                due, self._changed = self._changed, set()
                if time.monotonic() >= next_sweep:
                    due.update(self._spans_open)
                    next_sweep = time.monotonic() + IDLE_POLL
            if due := due - self._verdicts.keys():
                self._flush()
                self._poll(due)
            time.sleep(IDLE_POLL if self._failing else PAUSE)

    def _poll(self, trace_ids: set[int]) -> None:
        try:
            for trace_id in trace_ids:
                request = Request(f"{self._url}/api/runs/{trace_id:032x}/brake", headers=self._headers)
                with urlopen(request, timeout=TIMEOUT) as response:
                    verdict = json.load(response)
                if verdict["stop"]:
                    self._stop(trace_id, [BrakeReason(r["kind"], r["agent"], r["message"]) for r in verdict["reasons"]])
        except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
            if not self._failing:
                log.warning("the brake is off until %s answers: %s", self._url, error)
            self._failing = True
        else:
            self._failing = False

    def _stop(self, trace_id: int, reasons: list[BrakeReason]) -> None:
        self._verdicts[trace_id] = reasons
        if len(self._verdicts) > MAX_VERDICTS:
            del self._verdicts[next(iter(self._verdicts))]
