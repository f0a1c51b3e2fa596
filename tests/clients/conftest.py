"""Real servers on free loopback ports."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

CORPUS = Path(__file__).parents[2] / "corpus"
BINARY = os.environ["HOPSCOPE_BIN"]

# A developer's own settings could send a client somewhere else.
for name in list(os.environ):
    if name.upper().startswith(("OTEL_", "HOPSCOPE_", "LANGFUSE_")) or name.upper().endswith("_PROXY"):
        del os.environ[name]


@dataclass
class Server:
    url: str
    grpc_address: str
    key: str | None

    def api(self, path, body=None, project="default"):
        headers = {"content-type": "application/json", "x-hopscope-project": project}
        if self.key:
            headers["authorization"] = f"Bearer {self.key}"
        with urlopen(Request(self.url + path, body and json.dumps(body).encode(), headers)) as response:
            return json.load(response)

    def cli(self, *arguments):
        command = [BINARY, *map(str, arguments), "--url", self.url, *(["--key", self.key] if self.key else [])]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def make_key(self, scope, project):
        return self.cli("keys", "create", "--scope", scope, "--project", project)


def wait_until(check):
    deadline = time.monotonic() + 90
    while not check():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@contextmanager
def serve(folder, config=""):
    (folder / "hopscope.toml").write_text(f'findings.settle_after = "200ms"\n{config}')
    command = [BINARY, "serve", "--port", "0", "--grpc-port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = 4 if "require_keys" in config else 2
            last_words = [process.stdout.readline().split()[-1].rstrip(")") for _ in range(lines)]
            yield Server(*last_words[:2], key=last_words[3] if lines == 4 else None)
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("open")) as server:
        yield server


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """Needs keys, and takes requests of up to 1 MB."""
    with serve(tmp_path_factory.mktemp("guarded"), "server.require_keys = true\nlimits.request_mb = 1") as server:
        yield server


@pytest.fixture(scope="session")
def truths():
    return {path.parent.name: json.loads(path.read_text()) for path in CORPUS.glob("*/truth.json")}


def has_checked_tool_calls(server):
    """These scores come in the background, after the runs have settled."""
    query = {"query": "SELECT count(*) FROM scores WHERE name = 'tool_calls_valid'"}
    before = server.api("/api/sql", query)["rows"]
    time.sleep(3)
    return [[0]] != before == server.api("/api/sql", query)["rows"]


@pytest.fixture(scope="session")
def recorded(tmp_path_factory, truths):
    """Holds the whole corpus, settled."""
    with serve(tmp_path_factory.mktemp("recorded")) as server:
        server.cli("import", *sorted(CORPUS.glob("*/[0-9][0-9][0-9].*")))
        runs = sum(len(truth["trace_ids"]) for truth in truths.values())
        calls = sum(truth["llm_calls"] for truth in truths.values())
        wait_until(lambda: server.api("/api/runs?q=is:any+-is:open")["total"] == runs)
        wait_until(lambda: server.api("/api/stats")["llm_calls"] == calls)
        wait_until(lambda: has_checked_tool_calls(server))
        yield server
