"""The span processor: repeats a scope's attributes on every span in it, exports, and feeds the brake."""

import atexit
import multiprocessing.util
import os
import threading
from collections.abc import Mapping
from queue import SimpleQueue

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from ._brake import Brake
from ._frame import AGENT_BUDGET, AGENT_NAME, Frame, get_frame

FLUSH_TIMEOUT = 2.0


class Processor(SpanProcessor):
    _shut_down: bool

    def __init__(self, batch: SpanProcessor, brake: Brake | None) -> None:
        self._batch = batch
        self.brake = brake
        self._start_threads()
        atexit.register(self.shutdown)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_threads)
        # Forked workers of multiprocessing leave without running atexit.
        multiprocessing.util.register_after_fork(self, Processor._finalize_with_worker)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if (frame := get_frame(parent_context)) is None:
            return
        own = span.attributes or {}
        if missing := {k: v for k, v in _inherited(frame, own, parent_context).items() if k not in own}:
            span.set_attributes(missing)
        if self.brake:
            self.brake.opened(span.context.trace_id, span.context.span_id)

    def on_end(self, span: ReadableSpan) -> None:
        self._batch.on_end(span)
        if self.brake:
            self.brake.closed(span.context.span_id)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """The batch processor ignores its timeout, so another thread waits on it."""
        done = threading.Event()
        self._flushes.put(done)
        return done.wait(timeout_millis / 1000)

    def shutdown(self) -> None:
        if not self._shut_down:
            self._shut_down = True
            self.force_flush(int(FLUSH_TIMEOUT * 1000))

    def _start_threads(self) -> None:
        # Started now because Python starts no thread once it is exiting.
        self._shut_down = False
        self._flushes: SimpleQueue[threading.Event] = SimpleQueue()
        threading.Thread(target=self._serve_flushes, name="hopscope-flush", daemon=True).start()
        if self.brake:
            self.brake.start()

    def _serve_flushes(self) -> None:
        while True:
            done = self._flushes.get()
            self._batch.force_flush()
            done.set()

    def _finalize_with_worker(self) -> None:
        multiprocessing.util.Finalize(None, self.shutdown, exitpriority=0)


def _inherited(frame: Frame, own: Mapping[str, object], parent_context: Context | None) -> Mapping[str, str | float]:
    """A framework may run an agent of its own inside ours. Its spans get its name, and not our agent's budget."""
    agent = own.get(AGENT_NAME)
    if agent is None and isinstance(parent := trace.get_current_span(parent_context), ReadableSpan):
        agent = (parent.attributes or {}).get(AGENT_NAME)
    if agent == frame.agent or not isinstance(agent, str):
        return frame.attributes
    return {**{k: v for k, v in frame.attributes.items() if not k.startswith(AGENT_BUDGET)}, AGENT_NAME: agent}
