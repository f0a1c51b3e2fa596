#!/usr/bin/env python3
"""The real ClickHouse engine behind its HTTP interface, for machines with no clickhouse-server.

    clickhouse_http.py DATA_DIR --port 8123

chDB is ClickHouse's own in-process build: same SQL, MergeTree and formats, but no listener.
This adds one, on loopback, and prints its port. It has no users, TLS or replication.
"""

import argparse
import re
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb  # type: ignore[import-untyped, import-not-found, unused-ignore]
import zstandard  # type: ignore[import-not-found, unused-ignore]

INSERT = re.compile(r"\s*(INSERT\s+INTO\s.+?)\s+FORMAT\s+(\w+)\s*", re.IGNORECASE | re.DOTALL)
NOT_SETTINGS = {"query", "database", "default_format", "wait_end_of_query"}


def quoted(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def execute(data_dir: str, options: dict[str, str], body: bytes) -> bytes:
    settings = [f"{name} = {quoted(value)}" for name, value in options.items() if name not in NOT_SETTINGS]
    with chdb.connect(data_dir) as connection:
        connection.query(f"USE `{options.get('database', 'default')}`")
        if settings:
            connection.query("SET " + ", ".join(settings))
        if insert := INSERT.fullmatch(options.get("query", "")):
            with tempfile.NamedTemporaryFile() as rows:
                rows.write(body)
                rows.flush()
                connection.query(f"{insert[1]} FROM INFILE {quoted(rows.name)} FORMAT {insert[2]}")
            return b""
        sql = options.get("query", "") + body.decode()
        return bytes(connection.query(sql, options.get("default_format", "TabSeparated")).bytes())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    data_dir = ""

    def do_POST(self) -> None:
        options = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # the client died, and half an insert must not be stored
            return
        try:
            if self.headers.get("Content-Encoding") == "zstd":
                body = zstandard.decompress(body)
            status, reply = 200, execute(self.data_dir, options, body) if body or "query" in options else b"Ok.\n"
        except (RuntimeError, ValueError, zstandard.ZstdError) as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        if options.get("enable_http_compression") == "1" and self.headers.get("Accept-Encoding") == "zstd":
            reply = zstandard.compress(reply, 1)
            self.send_header("Content-Encoding", "zstd")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(error := sys.exception(), ConnectionError):  # tests kill their clients
            print(repr(error), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir")
    parser.add_argument("--port", type=int, default=8123, help="0 picks a free one")
    args = parser.parse_args()
    Handler.data_dir = args.data_dir
    with chdb.connect(args.data_dir):  # the engine stops when its last connection closes
        server = Server(("127.0.0.1", args.port), Handler)
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
