"""What the SDK raises."""

from collections.abc import Sequence
from dataclasses import dataclass


class HopscopeError(Exception):
    """The base of the SDK's errors."""


class HandoffError(HopscopeError):
    """A handoff was refused. It has been recorded as an invalid handoff."""


class MissingContextError(HandoffError):
    """There is no trace for the handoff to continue."""


class MalformedEnvelopeError(HandoffError):
    """The message is not a handoff envelope."""


class InvalidPayloadError(HandoffError):
    """The payload fails its schema, or is not JSON."""


@dataclass(frozen=True)
class BrakeReason:
    kind: str
    """`loop` or `budget`."""
    agent: str | None
    message: str


class BrakeError(HopscopeError):
    """The server has found that this run loops or has spent a budget."""

    def __init__(self, reasons: Sequence[BrakeReason]) -> None:
        super().__init__(reasons)  # what pickle passes back, when the error leaves a process pool
        self.reasons = tuple(reasons)

    def __str__(self) -> str:
        return "the brake stopped this run: " + "; ".join(reason.message for reason in self.reasons)
