#!/usr/bin/env python3
"""Post a folder of captured OTLP requests to a server on this machine, as an exporter would.

    send.py FOLDER --port 4318 [--connections 4] [--limit N] [--header 'Name: value']

Retries what OTLP calls retryable. Prints the time until the last acknowledgement, which is not
the time until the spans can be queried: a benchmark has to wait for that too.
"""

import argparse
import http.client
import json
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONTENT_TYPES = {".pb": "application/x-protobuf", ".json": "application/json"}
RETRYABLE = {429, 502, 503, 504}

# A file, or a request that is protobuf unless the headers say otherwise.
Request = Path | bytes


def requests_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.traces.*"), *folder.glob("*.logs.*")])


def post(connection: http.client.HTTPConnection, request: Request, headers: dict[str, str], signal: str) -> None:
    if isinstance(request, Path):
        signal, kind, body = request.suffixes[-2][1:], request.suffix, request.read_bytes()
    else:
        kind, body = ".pb", request
    for _ in range(600):
        connection.request("POST", f"/v1/{signal}", body, {"Content-Type": CONTENT_TYPES[kind], **headers})
        reply = connection.getresponse()
        answer = reply.read()
        if reply.status == 200:
            return
        connection.close()
        if reply.status not in RETRYABLE:
            raise RuntimeError(f"HTTP {reply.status}: {answer[:200]!r}")
        time.sleep(float(reply.getheader("Retry-After", "0.5")))
    raise RuntimeError("still refused after 600 tries")


def send(
    requests: Iterable[Request],
    port: int,
    connections: int = 4,
    headers: dict[str, str] | None = None,
    signal: str = "traces",
) -> float:
    """Takes requests only as fast as they are sent, so they may come from a generator."""
    waiting, turn = iter(requests), threading.Lock()

    def take() -> Request | None:
        with turn:
            return next(waiting, None)

    def export(_: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        while (request := take()) is not None:
            post(connection, request, headers or {}, signal)
        connection.close()

    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(export, range(connections)))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=4318)
    parser.add_argument("--connections", type=int, default=4)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--header", action="append", default=[])
    args = parser.parse_args()
    files = requests_in(args.folder)[: args.limit]
    seconds = send(files, args.port, args.connections, dict(h.split(": ", 1) for h in args.header))
    print(json.dumps({"requests": len(files), "acknowledged_s": round(seconds, 3)}))


if __name__ == "__main__":
    main()
