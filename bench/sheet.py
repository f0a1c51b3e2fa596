"""Times routes and commands, checks their answers, and knows which were left out."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from products import Json, call, fetch
from timing import command, median_ms

COMMANDS = Path(__file__).parents[1] / "docs/commands.md"


def times(count: int, text: str) -> str:
    """A pattern for an answer that holds `text` at least so often."""
    return f"(?s)^(?>.*?{re.escape(text)}){{{count}}}"


class Sheet:
    """Each method takes a pattern that every answer must hold, and returns the last answer."""

    def __init__(self) -> None:
        self.figures: Json = {}
        self.timed: set[str] = set()

    def time(self, title: str, ask: Callable[[], bytes], expect: str, repeats: int = 1, covers: str = "") -> str:
        answers: list[bytes] = []

        def keep() -> bool:
            answers.append(ask())
            return True

        self.figures[f"{title} (ms)"] = median_ms(keep, repeats)
        self.timed.add(covers)
        for answer in answers:
            if not re.search(expect.encode(), answer):
                raise AssertionError(f"{title}: no {expect!r} in {answer[:500]!r}")
        return answers[-1].decode(errors="replace")

    def route(self, title: str, request: str, expect: str, body: object = None, repeats: int = 5) -> str:
        """`request` is a method and a path."""
        method, path = request.split()
        return self.time(title, lambda: fetch(path, body, method), expect, repeats, request.partition("?")[0])

    def command(self, name: str, arguments: str, expect: str, repeats: int = 5, of: str = "") -> str:
        title = f"`hopscope {name}`" + (f", {of}" if of else "")
        words = shlex.split(f"{name} {arguments}")
        return self.time(title, lambda: command(*words), expect, repeats, f"hopscope {name}")

    def check_complete(self, excused: set[str]) -> None:
        """Against the server's OpenAPI document and the generated reference of commands."""
        paths = call("/api/openapi.json")["paths"]
        routes = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
        names = re.findall(r"^## (hopscope .+)", COMMANDS.read_text(), re.MULTILINE)
        leaves = [name for name in names if not any(other.startswith(f"{name} ") for other in names)]
        missing = [
            wanted
            for wanted in routes + leaves
            if not any(re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", wanted), done) for done in self.timed | excused)
        ]
        if missing or not leaves:
            raise AssertionError(f"never timed: {', '.join(missing) or 'any command'}")
