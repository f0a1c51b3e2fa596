import multiprocessing
import socket

import pytest
from conftest import python

WORK = """
with hopscope.run("r", input="secret"), hopscope.agent("a"):
    message = hopscope.handoff(to="b", goal="secret", payload="secret").to_json()
with hopscope.agent("b", handoff=hopscope.Handoff.from_json(message)):
    print("done")
"""


def test_spans_are_flushed_at_exit_with_the_key_and_project(collector):
    variables = {"HOPSCOPE_URL": collector.url + "/", "HOPSCOPE_KEY": "k", "HOPSCOPE_PROJECT": "p"}
    python(f"hopscope.init(){WORK}raise RuntimeError", **variables, OTEL_BSP_SCHEDULE_DELAY="600000")
    [(path, headers)] = collector.requests
    assert (path, headers["authorization"], headers["x-hopscope-project"]) == ("/v1/traces", "Bearer k", "p")
    assert len(collector.spans) == 4


def test_the_standard_variables_work_and_content_can_stay_home(collector):
    python(f"hopscope.init(content=False){WORK}", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    assert len(collector.spans) == 4 and "secret" not in str(collector.spans)


@pytest.mark.parametrize("listening", [False, True], ids=["dead", "silent"])
def test_a_server_that_does_not_answer_fails_nothing(listening):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        # Were anything to wait for the exporter, the program would outlast the test's limit.
        result = python(f"hopscope.init({url!r}, brake=True){WORK}", OTEL_EXPORTER_OTLP_TIMEOUT="600")
    assert (result.returncode, result.stdout) == (0, "done\n")


def test_the_program_works_with_tracing_off(collector):
    assert python(WORK).stdout == "done\n"
    assert python(f"hopscope.init(){WORK}", HOPSCOPE_URL=collector.url, OTEL_SDK_DISABLED="true").stdout == "done\n"
    assert not collector.spans


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_flushes(collector):
    code = """
    import multiprocessing
    hopscope.init(brake=True)
    with hopscope.run("r"):
        worker = multiprocessing.get_context("fork").Process(target=hopscope.agent("child")(lambda: None))
        worker.start()
        worker.join()
    """
    python(code, HOPSCOPE_URL=collector.url)
    assert sorted(span.name for span in collector.spans) == ["invoke_agent child", "invoke_workflow r"]


def test_a_bad_url_is_named():
    assert "not 'localhost:1'" in python("hopscope.init('localhost:1')").stderr
