"""OpenTelemetry's own Node exporters. Over HTTP they stream, so their bodies are chunked."""

import os
import subprocess
from pathlib import Path

import pytest

# The package called `http` sends JSON.
every_flavour = pytest.mark.parametrize("flavour", ["http", "proto", "grpc"])


def send_run(server, flavour, note_length, **settings):
    settings["endpoint"] = f"http://{server.grpc_address}" if flavour == "grpc" else server.url
    environment = os.environ | {f"OTEL_EXPORTER_OTLP_{name.upper()}": value for name, value in settings.items()}
    command = ["node", Path(__file__).with_name("send_run.js"), flavour, str(note_length)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@every_flavour
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_run_arrives_whole(guarded, flavour, compression):
    sent = send_run(guarded, flavour, 200_000, compression=compression, headers=f"authorization=Bearer%20{guarded.key}")
    assert sent.returncode == 0, sent.stderr
    run = guarded.api(f"/api/runs/{sent.stdout}")
    assert (run["service"], run["agent_names"], run["cost_usd"]) == ("node", ["writer"], 0.0028)
    [call] = [span for span in run["spans"] if span["kind"] == "llm"]
    span = guarded.api(f"/api/runs/{sent.stdout}/spans/{call['span_id']}")
    assert (span["parameters"], span["attributes"]["note"].count("热")) == ({"temperature": 1}, 200_000)


@every_flavour
def test_an_oversized_request_is_refused_in_words(guarded, flavour):
    sent = send_run(guarded, flavour, 1_000_000, headers=f"authorization=Bearer%20{guarded.key}")
    assert sent.returncode != 0 and "limits.request_mb" in sent.stderr, sent.stderr
