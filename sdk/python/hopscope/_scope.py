"""Runs, agents, steps, tools and model calls: each is a `with` block, an `async with` block or a decorator."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, TypeVar, cast

from opentelemetry import context
from opentelemetry.context import Context
from opentelemetry.trace import SpanKind
from opentelemetry.util.types import AttributeValue

from ._carrier import attached
from ._frame import AGENT_NAME, THREAD, Budget, Frame, get_frame, set_frame
from ._handoff import Handoff
from ._setup import check_brake, state
from ._span import Span, present, record_failure, set_current

F = TypeVar("F", bound=Callable[..., Any])
Attributes = Mapping[str, AttributeValue]

_OPERATION = "gen_ai.operation.name"


def run(
    name: str,
    *,
    input: object = None,
    budget: Budget | None = None,
    thread: str | None = None,
    user: str | None = None,
    attributes: Attributes | None = None,
) -> "Scope":
    """One request from start to finish. `name` is its workflow; runs with the same `thread` are a conversation."""

    def frame(outer: Frame) -> Frame:
        return replace(outer, thread=thread or outer.thread, run_budget=budget or outer.run_budget, refused={})

    own = {_OPERATION: "invoke_workflow", "gen_ai.workflow.name": name, "user.id": user, THREAD: thread}
    return Scope("run", _title("invoke_workflow", name), _merge(own, attributes, budget), input, frame)


def agent(
    name: str,
    *,
    handoff: Handoff | None = None,
    input: object = None,
    budget: Budget | None = None,
    thread: str | None = None,
    attributes: Attributes | None = None,
) -> "Scope":
    """One invocation of an agent. With `handoff`, it continues the sender's run from any thread, task or process."""

    def frame(outer: Frame) -> Frame:
        return Frame(name, thread or outer.thread, outer.hops, outer.run_budget, budget or Budget())

    own = {_OPERATION: "invoke_agent", AGENT_NAME: name, "hopscope.handoff.from": handoff and handoff.sender}
    return Scope("agent", _title("invoke_agent", name), _merge(own, attributes, budget), input, frame, handoff)


def step(
    name: str, *, decision: str | None = None, state: object = None, attributes: Attributes | None = None
) -> "Scope":
    """Any other work. `decision` says why an orchestrator routed as it did, and `state` what it knew."""
    own = {"hopscope.decision": decision}
    return Scope("step", _title(None, name), _merge(own, attributes), state=state)


def tool(
    name: str, *, arguments: object = None, call_id: str | None = None, attributes: Attributes | None = None
) -> "Scope":
    """One call of a tool. The server finds loops by comparing arguments and results, so record both."""
    own = {_OPERATION: "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
    return Scope("tool", _title("execute_tool", name), _merge(own, attributes), arguments)


def llm(
    model: str, *, provider: str | None = None, messages: object = None, attributes: Attributes | None = None
) -> "Scope":
    """One request to a model, where no instrumentor records it. Report its tokens with `Span.usage`."""
    own = {_OPERATION: "chat", "gen_ai.request.model": model, "gen_ai.provider.name": provider}
    return Scope("llm", _title("chat", model), _merge(own, attributes), messages)


@dataclass
class Scope:
    """As a decorator it also records the function's arguments and result, and covers a generator to its end."""

    kind: str
    title: str
    attributes: Attributes
    input: object = None
    frame: Callable[[Frame], Frame] | None = None
    handoff: Handoff | None = None
    state: object = None

    def __enter__(self) -> Span:
        self._span, inner = self._start(self.input)
        self._token = context.attach(inner)
        return self._span

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        context.detach(self._token)
        _end(self._span, error)

    async def __aenter__(self) -> Span:
        return self.__enter__()

    async def __aexit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        signature = inspect.signature(function)

        @contextmanager
        def started(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[tuple[Span, Context]]:
            span, inner = self._start(self._arguments(signature, args, kwargs) if self.input is None else self.input)
            try:
                yield span, inner
            except BaseException as error:
                _end(span, error)
                raise
            _end(span, None)

        def call(*args: Any, **kwargs: Any) -> Any:
            with started(args, kwargs) as (span, inner), attached(inner):
                return self._returned(span, function(*args, **kwargs))

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with started(args, kwargs) as (span, inner), attached(inner):
                return self._returned(span, await function(*args, **kwargs))

        # A generator's scope is current only while it runs, or it would adopt its consumer's spans.
        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with started(args, kwargs) as (_, inner):
                generator = function(*args, **kwargs)
                advance, sent = generator.send, None
                while True:
                    try:
                        with attached(inner):
                            item = advance(sent)
                            inner = context.get_current()
                    except StopIteration as stop:
                        return stop.value
                    try:
                        advance, sent = generator.send, (yield item)
                    except BaseException as error:
                        advance, sent = generator.throw, error

        async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            with started(args, kwargs) as (_, inner):
                generator = function(*args, **kwargs)
                advance, sent = generator.asend, None
                while True:
                    try:
                        with attached(inner):
                            item = await advance(sent)
                            inner = context.get_current()
                    except StopAsyncIteration:
                        return
                    try:
                        advance, sent = generator.asend, (yield item)
                    except BaseException as error:
                        advance, sent = generator.athrow, error

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = call_async
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.isasyncgenfunction(function):
            wrapper = generate_async
        return cast(F, functools.wraps(function)(wrapper))

    def _start(self, input: object) -> tuple[Span, Context]:
        parent = self.handoff.context() if self.handoff else context.get_current()
        check_brake(parent)
        outer = get_frame(parent)
        if self.frame or not outer:
            parent = set_frame(self.frame(outer or Frame()) if self.frame else Frame(), parent)
        kind = SpanKind.CONSUMER if self.handoff else SpanKind.CLIENT if self.kind == "llm" else SpanKind.INTERNAL
        span = Span(state.tracer.start_span(self.title, parent, kind, self.attributes), self.kind)
        if input is not None:
            span.input(input)
        if self.state is not None:
            span.state(self.state)
        return span, set_current(span, parent)

    def _arguments(self, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        try:
            bound = signature.bind(*args, **kwargs).arguments
        except TypeError:
            return None  # the call itself is about to say what is wrong
        named = {name: value for name, value in bound.items() if name not in ("self", "cls")}
        if self.kind == "tool":
            return named
        return next(iter(named.values())) if len(named) == 1 else named or None

    def _returned(self, span: Span, result: Any) -> Any:
        if result is not None and not span.has_output:
            span.output(result)
        return result


def _end(span: Span, error: BaseException | None) -> None:
    if isinstance(error, Exception | KeyboardInterrupt):  # not a cancelled task or a closed generator
        record_failure(span.otel, error)
    span.otel.end()


def _title(operation: str | None, name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f'a scope takes a name, as in @hopscope.tool("search"), not {name!r}')
    return f"{operation} {name}" if operation else name


def _merge(own: Mapping[str, Any], extra: Attributes | None, budget: Budget | None = None) -> Attributes:
    return {**(extra or {}), **present(own), **(budget.limits("hopscope.budget.") if budget else {})}
