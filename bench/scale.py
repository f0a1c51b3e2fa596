"""Every route, command and page, on a month of 100,000 spans and a month of 10 million."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import costs
import features
from copies import copies
from inputs import workload
from products import HOPSCOPE, PORT, Json
from questions import Questions, commands, main_questions, pages, reads
from send import send
from server import WORK, fresh, running
from sheet import Sheet
from stores import Store, clickhouse, embedded
from timing import median_ms, percentile, print_table, times_ms, transposed

RUNS = 3000
MONTH_S = 30 * 86400
COPIES = int(os.environ.get("HOPSCOPE_BENCH_COPIES", "100"))

Opener = Callable[[], AbstractContextManager[Store]]


def keep_sending() -> None:
    # Copies repeat their response ids, so they lie too far apart to be taken for the same calls.
    send(copies(workload(RUNS, lean=True), 200, 300, first=1000), PORT, 2)


def while_ingesting(questions: Questions) -> Json:
    """As fast as the server takes spans. The sender is another process, or it would hold up the timing."""
    workload(RUNS, lean=True)
    before, sender = HOPSCOPE.span_count(), multiprocessing.Process(target=keep_sending)
    sender.start()
    while HOPSCOPE.span_count() == before:
        time.sleep(0.5)
    times: dict[str, list[float]] = {title: [] for title in questions}
    deadline = time.monotonic() + 60
    while len(times["List"]) < 1000 and time.monotonic() < deadline:
        for title, ask in questions.items():
            times[title] += times_ms(ask, 1)
    if not sender.is_alive():
        raise AssertionError("the load ended before the questions did")
    sender.kill()
    sender.join()
    return {f"{title}, p99 while ingesting (ms)": percentile(found, 0.99) for title, found in times.items()}


def measure(open_store: Opener, count: int) -> Json:
    """The server starts three times on one store, so that features and their settings touch no other figure."""
    load = workload(RUNS, lean=True, every=MONTH_S / (RUNS * count))
    trace_id, phrase = load.middle_run()
    sheet, main = Sheet(), main_questions(trace_id)
    with open_store() as store, tempfile.TemporaryDirectory(dir=WORK) as home:
        with running(HOPSCOPE, Path(home), *store.arguments) as server:
            sheet.figures |= costs.ingest(server, store, copies(load, count, MONTH_S / count), load.spans * count)
            totals = HOPSCOPE.totals()
            if any(totals[key] != count * load.truth[key] for key in ("spans", "input_tokens", "output_tokens")):
                raise AssertionError(f"{totals} differ from truth.json")
            sheet.figures |= {f"{title} (ms)": median_ms(ask, 51) for title, ask in main.items()}
            other = HOPSCOPE.runs("")["runs"][0]["trace_id"]
            reads(sheet, trace_id, other, phrase)
            commands(sheet, trace_id, other, phrase)
            sheet.figures |= pages(trace_id, other)
            peak_mb = server.high_water_mb()
        features.measure(sheet, Path(home), store, is_large=count > 1)
        with running(HOPSCOPE, Path(home), *store.arguments) as server:
            sheet.figures |= while_ingesting(main)
            return sheet.figures | {"Hopscope's peak resident memory (MB)": max(peak_mb, server.high_water_mb())}


def with_prompts(open_store: Opener) -> Json:
    load = workload(5000)
    with open_store() as store, fresh(HOPSCOPE, *store.arguments) as server:
        figures = costs.ingest(server, store, load.files, load.spans)
        load.check_hopscope()
        return figures


def compare(title: str, open_store: Opener) -> None:
    print_table(f"{title}, with prompts", transposed({"5,000 runs": with_prompts(open_store)}))
    rows = transposed({"small": measure(open_store, 1), "large": measure(open_store, COPIES)})
    for row in rows.values():
        row["ratio"] = row["large"] and f"{row['large'] / row['small']:.1f}x"
    print_table(title, rows)


def run() -> None:
    compare("Embedded store", embedded)


def run_on_clickhouse() -> None:
    compare("ClickHouse", clickhouse)
