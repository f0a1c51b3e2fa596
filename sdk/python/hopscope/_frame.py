"""What a scope passes down to every span below it. It travels in the OpenTelemetry context."""

from dataclasses import dataclass, field
from functools import cached_property

from opentelemetry import context
from opentelemetry.context import Context
from opentelemetry.trace import SpanContext

AGENT_NAME = "gen_ai.agent.name"
THREAD = "gen_ai.conversation.id"
RUN_BUDGET = "hopscope.run.budget."
AGENT_BUDGET = "hopscope.agent.budget."
MAX_COUNT = 2**53 - 1  # the most that JavaScript holds exactly

_KEY = context.create_key("hopscope")


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_COUNT


@dataclass(frozen=True)
class Budget:
    """A limit for a run or an agent. The server reports it when spent, and the brake enforces it."""

    usd: float | None = None
    tokens: int | None = None
    hops: int | None = None

    def __post_init__(self) -> None:
        usd = self.usd
        if usd is not None and (isinstance(usd, bool) or not isinstance(usd, int | float) or not 0 <= usd <= MAX_COUNT):
            raise ValueError(f"budget usd must be a number from 0, not {usd!r}")
        for name, count in (("tokens", self.tokens), ("hops", self.hops)):
            if count is not None and not is_count(count):
                raise ValueError(f"budget {name} must be a whole number from 0, not {count!r}")

    def limits(self, prefix: str = "") -> dict[str, float]:
        """The limits that are set, by name."""
        return {prefix + name: limit for name, limit in vars(self).items() if limit is not None}


@dataclass(frozen=True)
class Attempt:
    """One try at a handoff."""

    number: int
    span: SpanContext


@dataclass(frozen=True)
class Frame:
    agent: str | None = None
    thread: str | None = None
    hops: int = 0
    run_budget: Budget = Budget()
    agent_budget: Budget = Budget()
    refused: dict[tuple[str, str], Attempt] = field(default_factory=dict)
    """This invocation's invalid handoffs that await a repair, by receiver and goal."""

    @cached_property
    def attributes(self) -> dict[str, str | float]:
        names = {key: value for key, value in ((AGENT_NAME, self.agent), (THREAD, self.thread)) if value}
        return {**names, **self.run_budget.limits(RUN_BUDGET), **self.agent_budget.limits(AGENT_BUDGET)}


def get_frame(source: Context | None = None) -> Frame | None:
    frame = context.get_value(_KEY, source)
    return frame if isinstance(frame, Frame) else None


def set_frame(frame: Frame | None, target: Context | None = None) -> Context:
    return context.set_value(_KEY, frame, target)
