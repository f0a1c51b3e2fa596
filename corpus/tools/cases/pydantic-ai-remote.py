"""Pydantic AI in two processes: the researcher is a service that the planner calls over HTTP.

Both ends use the stock HTTP instrumentation. With DROP_CONTEXT set, the traceparent header is lost on the way.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from urllib.request import Request, urlopen
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import common
from opentelemetry.instrumentation.urllib import URLLibInstrumentor
from opentelemetry.instrumentation.wsgi import OpenTelemetryMiddleware
from pydantic_ai import Agent

PORT = 8500

common.tracer_provider()
Agent.instrument_all()


def serve_researcher() -> None:
    researcher = Agent("openai:gpt-4o-mini", name="researcher", instructions=common.RESEARCHER, tools=[common.search])

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        task = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])).decode()
        findings = researcher.run_sync(task).output
        start_response("200 OK", [("Content-Type", "text/plain")])
        return [findings.encode()]

    traced = OpenTelemetryMiddleware(application)

    def gateway(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "DROP_CONTEXT" in os.environ:
            del environ["HTTP_TRACEPARENT"]
        return traced(environ, start_response)

    with make_server("127.0.0.1", PORT, gateway) as server:
        server.base_environ["SERVER_NAME"] = "127.0.0.1"  # instead of this machine's name
        server.timeout = 60
        print("listening", flush=True)
        server.handle_request()


def research(task: str) -> str:
    """Have the facts collected."""
    with urlopen(Request(f"http://127.0.0.1:{PORT}/research", task.encode())) as response:
        return response.read().decode()


async def write(task: str) -> str:
    """Have the answer written."""
    return (await Agent("openai:o4-mini", name="writer", instructions=common.WRITER).run(task)).output


def run_planner() -> None:
    URLLibInstrumentor().instrument()
    planner = Agent("openai:gpt-4.1", name="planner", instructions=common.PLANNER, tools=[research, write])
    variables = {**os.environ, "OTEL_SERVICE_NAME": "research-service"}
    with subprocess.Popen([sys.executable, __file__, "serve"], env=variables, stdout=subprocess.PIPE) as service:
        assert service.stdout and service.stdout.readline(), "the service did not start"
        print(planner.run_sync(common.QUERY).output)


if sys.argv[1:] == ["serve"]:
    serve_researcher()
else:
    run_planner()
