"""Starts a server on a filled store with a model, rules and budgets, and times those features and the chores."""

import tempfile
import time
from pathlib import Path

import alerting
import chores
import evaluation
from mock_model import mock_model
from products import HOPSCOPE
from server import WORK, Server, running
from sheet import Sheet
from stores import Store

WHOLE_STORE = {"GET /api/retention", "hopscope retention", "POST /api/backup", "hopscope backup"}


def measure(sheet: Sheet, home: Path, store: Store, is_large: bool) -> None:
    with mock_model() as url, tempfile.TemporaryDirectory(dir=WORK) as name:
        scratch = Path(name)
        settings = scratch / "settings.toml"
        settings.write_text((alerting.SETTINGS + evaluation.SETTINGS).replace("URL", url))
        with running(HOPSCOPE, home, *store.arguments, "--config", str(settings)) as server:
            sheet.figures["`hopscope serve`, until it answers (ms)"] = 1000 * (time.monotonic() - server.started)
            sheet.timed.add("hopscope serve")
            quick_ones(sheet, server, scratch)
            left_out = whole_store_ones(sheet, store, scratch, is_large)
            # These leave work for the background, so they come last.
            chores.transfer(sheet, scratch / "export")
            chores.erasure(sheet)
            sheet.figures["Peak resident memory of features and chores (MB)"] = server.high_water_mb()
            sheet.check_complete(left_out)


def quick_ones(sheet: Sheet, server: Server, scratch: Path) -> None:
    trace_id = evaluation.add_runs_with_prompts(server)
    alerting.watching(sheet, trace_id)
    alerting.acknowledging(sheet)
    alerting.silencing(sheet)
    evaluation.scoring(sheet, trace_id)
    evaluation.judging(sheet, server, trace_id)
    evaluation.replaying(sheet, trace_id)
    evaluation.dataset_routes(sheet)
    evaluation.dataset_commands(sheet, scratch)
    evaluation.gating(sheet)
    chores.pins(sheet, trace_id)
    chores.access(sheet)
    chores.demo(sheet)


def whole_store_ones(sheet: Sheet, store: Store, scratch: Path, is_large: bool) -> set[str]:
    """Returns what it leaves out: a move needs ClickHouse, where on a large store each of the three takes minutes."""
    if store.url and is_large:
        return {*WHOLE_STORE, "hopscope move"}
    chores.retention(sheet)
    chores.backup(sheet, scratch / "backup")
    if not store.url:
        return {"hopscope move"}
    chores.move(sheet, scratch / "backup", f"{store.url}_moved")
    return set()
