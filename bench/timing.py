"""Timing a question, and printing figures."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping

from products import BINARY, Json


def times_ms(work: Callable[[], object], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        if not work():
            raise AssertionError("a timed question found nothing")
        times.append(1000 * (time.perf_counter() - start))
    return times


def median_ms(work: Callable[[], object], repeats: int = 7) -> float:
    return statistics.median(times_ms(work, repeats))


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def command(*arguments: str, stdin: bytes = b"") -> bytes:
    """What a Hopscope command prints."""
    done = subprocess.run([BINARY, *arguments], input=stdin, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"hopscope {' '.join(arguments)}: {done.stderr.decode()}")
    return done.stdout + done.stderr


def figure(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.3g}"
    return "" if value is None else str(value)


def print_table(title: str, rows: Mapping[str, Json]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [[title, *columns], ["---", *["---:"] * len(columns)]]
    lines += [[name, *(figure(row.get(column)) for column in columns)] for name, row in rows.items()]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def transposed(rows: Mapping[str, Json]) -> dict[str, Json]:
    columns = dict.fromkeys(column for row in rows.values() for column in row)
    return {column: {name: row.get(column) for name, row in rows.items()} for column in columns}
