"""What a span costs Hopscope in CPU, memory and disk, beside the ClickHouse engine alone."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

from inputs import Workload, workload
from products import HOPSCOPE, PORT, Json
from send import send
from server import MB, fresh, size_mb
from timing import print_table, transposed

RUNS = 5000


def measure(load: Workload) -> Json:
    with fresh(HOPSCOPE) as server:
        server.wait(server.is_quiet)
        cpu, began = server.cpu_s(), time.monotonic()
        send(load.files, PORT)
        server.wait(lambda: HOPSCOPE.span_count() >= load.spans)
        queryable_s = time.monotonic() - began
        server.wait_until_finished(load.spans)
        finished_cpu_s = server.cpu_s() - cpu
        server.wait_until_idle()
        indexed_cpu_s, peak = server.cpu_s() - cpu, server.high_water_mb()
        load.check_hopscope()
        server.stop(signal.SIGTERM)
        disk = size_mb(server.home)
    script = Path(__file__).with_name("clickhouse_baseline.py")
    baseline = json.loads(subprocess.check_output([sys.executable, str(script), str(load.folder)]))
    finished, indexed = load.spans / finished_cpu_s, load.spans / indexed_cpu_s
    return {
        "Spans a second until queryable": load.spans / queryable_s,
        "Spans per CPU-second, the baseline": baseline["spans_per_cpu_s"],
        "Spans per CPU-second, until every run is finished": finished,
        "… against the baseline": f"{finished / baseline['spans_per_cpu_s']:.2f}x",
        "Spans per CPU-second, with the search index built": indexed,
        "… against the baseline, too": f"{indexed / baseline['spans_per_cpu_s']:.2f}x",
        "Peak resident memory (MB)": peak,
        "Disk (MB)": disk,
        "… against the baseline's": f"{disk * MB / baseline['disk_bytes']:.3f}x",
    }


def run() -> None:
    loads = {"with prompts": workload(RUNS), "without": workload(RUNS, lean=True)}
    print_table(f"{RUNS:,} runs", transposed({name: measure(load) for name, load in loads.items()}))
