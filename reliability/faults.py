"""Crashes, a full disk and damaged files."""

import http.client
import random
import sqlite3
import subprocess
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from load import Ledger, Load
from subject import CannotRun, Figures, Subject, expect, wait_until

SENDERS = 4


def kills(home: Path, short: bool) -> Figures:
    """SIGKILL under load, and now and then during recovery. Senders retry what was not acknowledged, as exporters do."""
    load, ledger, moments = Load(runs=8, spans_per_request=48), Ledger(), random.Random()
    unanswered: deque[bytes] = deque()
    rounds, in_recovery = 8 if short else 200, 0

    def send_until_it_dies(server: Subject) -> None:
        while True:
            try:
                request = unanswered.popleft()
            except IndexError:
                request = load.take()
            try:
                ledger.deliver(server, request)
            except (OSError, http.client.HTTPException):
                unanswered.append(request)
                return

    with Subject(home) as server, ThreadPoolExecutor(SENDERS) as pool:
        for number in range(rounds):
            senders = [pool.submit(send_until_it_dies, server) for _ in range(SENDERS)]
            time.sleep(moments.uniform(0.02, 0.6))
            expect(server.process.poll() is None, "the server died by itself")
            server.kill()
            for sender in senders:
                sender.result()
            if number % 4 == 0:
                server.spawn()
                time.sleep(moments.uniform(0, 0.1))
                server.kill()
                in_recovery += 1
            server.start()
        expect(ledger.spans, "nothing was acknowledged between the kills")
        for request in [*unanswered, *load.rest_of_copy()]:
            ledger.deliver(server, request)
        ledger.check(server)
        server.stop()
    with closing(sqlite3.connect(server.data / "projects/default.db")) as database:
        expect(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "SQLite finds the file damaged")
    return {
        "kills under load": rounds,
        "kills during start-up": in_recovery,
        "runs": len(ledger.spans),
        "spans acknowledged and found once": ledger.spans.total(),
        "prompts compared": len(ledger.prompts),
    }


def full_disk(home: Path, short: bool) -> Figures:
    """A full disk gives 503 while reads go on, also after a crash, and room is all it takes to recover."""
    data = home / "data"
    data.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", str(data)]
    mount = subprocess.run(command, check=False, capture_output=True, text=True)
    if mount.returncode != 0:
        raise CannotRun(f"a tmpfs cannot be mounted: {mount.stderr.strip()}")
    try:
        with Subject(home) as server:
            return fill_and_free(server)
    finally:
        subprocess.run(["umount", data], check=True)


def fill_and_free(server: Subject) -> Figures:
    load, ledger, ballast = Load(runs=8, spans_per_request=48), Ledger(), server.data / "ballast"
    ballast.write_bytes(bytes(61 << 20))
    refused: list[bytes] = []
    while len(refused) < 10:
        expect(load.taken < 5000, "the disk did not fill")
        reply = server.export(request := load.take())
        if reply.status == 200:
            ledger.enter(request)
        else:
            expect((reply.status, reply.retry_after) == (503, "1"), f"a full disk gave {reply}")
            refused.append(request)
    acknowledged = ledger.spans.total()
    expect(server.metric("rejections_total") == len(refused), "the refusals are not counted")
    for _ in ("while it is full", "after a crash"):
        for path in ("/api/runs", "/api/stats", next(iter(ledger.prompts))):
            server.get(path)
        server.kill()
        server.start()

    ballast.unlink()
    for request in [*refused, *load.rest_of_copy()]:
        ledger.deliver(server, request)
    ledger.check(server)
    return {"spans before the disk was full": acknowledged, "requests refused, then taken": len(refused)}


def damage(home: Path, short: bool) -> Figures:
    """A torn log and unreadable rows cost only what they held, and are reported."""
    load, ledger = Load(runs=8), Ledger()
    with Subject(home) as server:
        ledger.deliver(server, load.take())
        server.kill()
        log = server.data / "projects/default.db-wal"
        frames = log.read_bytes()
        # A frame's header and half of its page, as a write that the power cut short leaves them.
        log.write_bytes(frames + frames[32 : 32 + 24 + 4096])
        server.start()
        ledger.check(server)
        server.stop()

        no_metadata, no_bodies, no_record, *whole = ledger.spans
        with closing(sqlite3.connect(server.data / "projects/default.db")) as database, database:
            for change, run in [
                ("UPDATE parts SET metadata = substr(metadata, 1, 100) WHERE trace_id = ?", no_metadata),
                ("UPDATE parts SET own_bodies = substr(own_bodies, 1, 100) WHERE trace_id = ?", no_bodies),
                ("UPDATE runs SET summary = x'ffff', state = x'ff' WHERE trace_id = ?", no_record),
            ]:
                expect(database.execute(change, [bytes.fromhex(run)]).rowcount, f"{change} changed nothing")
        server.start()

        expect(server.call("GET", f"/api/runs/{no_metadata}").status == 404, "an unreadable run is not set aside")
        expect(no_metadata in server.log(), "the unreadable run is not reported")
        root = server.get(f"/api/runs/{no_bodies}")["spans"][0]["span_id"]
        reply = server.call("GET", f"/api/runs/{no_bodies}/spans/{root}")
        expect(reply.status == 500 and b"damaged" in reply.body, f"damaged bodies gave {reply}")
        for run in (no_bodies, no_record, *whole):
            expect(server.get(f"/api/runs/{run}")["span_count"] == ledger.spans[run], f"run {run} lost spans")
        ledger.deliver(server, load.take())
        readable = set(ledger.spans) - {no_metadata, no_record}
        wait_until("lists to go on", lambda: readable <= {run["trace_id"] for run in server.get("/api/runs")["runs"]})
        server.get("/api/runs", '"the search goes on too"')
        for run in (no_metadata, no_bodies, no_record):
            expect(server.call("DELETE", f"/api/runs/{run}").status == 200, f"damaged run {run} cannot be erased")
        return {"runs damaged": 3, "runs whole": len(ledger.spans) - 3}
