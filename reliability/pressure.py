"""Far too much load for a moment, and some load for a long time."""

import http.client
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from load import Load
from subject import MB, CannotRun, Figures, Subject, expect, wait_until

OVERLOAD_CEILING_MB = 600
# Memory counts as flat if its later level is within this factor and this margin of its earlier one.
FLAT_FACTOR, FLAT_MARGIN_MB = 1.25, 30
IDLE_CPU_SHARE = 0.02


def levels(samples: list[int]) -> tuple[float, float]:
    """The medians of the second and the last quarter. The first is for warming up."""
    quarter = max(1, len(samples) // 4)
    return statistics.median(samples[quarter : 2 * quarter]), statistics.median(samples[-quarter:])


def expect_flat(what: str, samples: list[int]) -> str:
    early, late = levels(samples)
    expect(late <= early * FLAT_FACTOR + FLAT_MARGIN_MB, f"{what} grew from {early} to {late}")
    return f"{early:.0f} early, {late:.0f} late"


def overload(home: Path, short: bool) -> Figures:
    """Senders that ignore Retry-After offer several times what the server takes."""
    load = Load(runs=24, lean=False) if short else Load(runs=240, lean=True)
    senders, seconds = (120, 5) if short else (300, 60)

    def flood(server: Subject, until: float) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        while time.monotonic() < until:
            try:
                reply = server.export(load.take())
            except (OSError, http.client.HTTPException):
                # The server reads a refused body only for so long.
                outcomes["cut off"] += 1
                continue
            expect((reply.status, reply.retry_after) in [(200, None), (503, "1")], f"overload gave {reply}")
            outcomes["taken" if reply.status == 200 else "refused"] += 1
        return outcomes

    with Subject(home) as server, ThreadPoolExecutor(senders) as pool:
        until = time.monotonic() + seconds
        floods = [pool.submit(flood, server, until) for _ in range(senders)]
        memory: list[int] = []
        reads: list[float] = []
        while time.monotonic() < until or len(reads) < 4:
            began = time.monotonic()
            server.get("/api/runs")
            reads.append(time.monotonic() - began)
            memory.append(server.memory_mb())
            time.sleep(0.25)
        outcomes = sum((flood.result() for flood in floods), Counter[str]())
        server.wait_for_spans(outcomes["taken"] * load.spans)
        expect(server.peak_mb() <= OVERLOAD_CEILING_MB, f"memory peaked at {server.peak_mb()} MB")
        if not outcomes["refused"]:
            raise CannotRun(f"this machine's senders did not overload the server: {outcomes}")
        return {
            "requests": dict(outcomes),
            "offered / taken": round(outcomes.total() / outcomes["taken"], 1),
            "memory, MB": f"peak {server.peak_mb()}" + ("" if short else f", {expect_flat('memory', memory)}"),
            "list of runs meanwhile, s": f"median {statistics.median(reads):.2f}, slowest {max(reads):.2f}",
        }


def soak(home: Path, short: bool) -> Figures:
    """Steady ingest, reads, sampling and expiry level off, and then the server falls idle."""
    seconds, runs_a_second, keep_s, idle_s = (8, 4, 2, 3) if short else (1200, 10, 120, 10)
    load, choice = Load(runs=runs_a_second, spans_per_request=128), random.Random(1)
    config = f"bodies = {{sample = 0.2, grace = '{keep_s // 4}s'}}\nretention.max_age = '{keep_s}s'"
    memory, disk, files = [], [], []
    with Subject(home, config) as server:
        began, rounds = time.monotonic(), 0
        while time.monotonic() < began + seconds:
            rounds += 1
            for request in [load.take(), *load.rest_of_copy()]:
                expect(server.export(request).status == 200, "a request was refused")
            for run in server.get("/api/runs?limit=1", choice.choice(["", "status:ok", "agent:writer", "nate"]))[
                "runs"
            ]:
                expect(server.call("GET", f"/api/runs/{run['trace_id']}").status in (200, 404), "a run did not open")
            server.get("/api/stats")
            memory.append(server.memory_mb())
            disk.append(round(server.metric("disk_bytes") / MB))
            files.append(server.open_files())
            time.sleep(max(0, began + rounds - time.monotonic()))
        figures: Figures = {
            "minutes": round((time.monotonic() - began) / 60, 1),
            "runs": rounds * load.runs,
            "spans": rounds * load.spans,
            "memory, MB": expect_flat("memory", memory),
            "disk, MB": expect_flat("the data", disk),
            "open files": expect_flat("the number of open files", files),
        }
        wait_until("every run to expire", lambda: server.metric("runs_expired_total") >= rounds * load.runs)
        expect(server.metric("runs_expired_total") == rounds * load.runs, "more runs expired than were sent")
        expect(server.get("/api/stats")["spans"] == 0, "expired spans are still counted")

        def idle_share() -> float:
            before = server.cpu_s()
            time.sleep(idle_s)
            return (server.cpu_s() - before) / idle_s

        # The first look may still see the last of the work.
        share = next((share for share in (idle_share() for _ in range(4)) if share < IDLE_CPU_SHARE), None)
        expect(share is not None, "the idle server keeps using CPU")
        expect(server.memory_mb() <= max(memory) + FLAT_MARGIN_MB, "the idle server grew")
        figures["idle"] = (
            f"{share:.2%} of a core, {server.memory_mb()} MB, {server.metric('disk_bytes') / MB:.1f} MB on disk"
        )
        server.stop()
        expect("ERROR" not in server.log(), "the server logged an error")
        return figures
