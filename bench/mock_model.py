"""A model on loopback that answers at once, so that a judge's or a replay's time is Hopscope's own."""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from products import Json

ANSWER = "The mock has spoken."


def answer_to(request: Json) -> str:
    """A judge, which sends a schema, gets the highest score on each criterion."""
    if "response_format" not in request:
        return ANSWER
    criteria = request["response_format"]["json_schema"]["schema"]["properties"]
    scores = {name: max(criterion["properties"]["score"]["enum"]) for name, criterion in criteria.items()}
    return json.dumps({name: {"reason": ANSWER, "score": score} for name, score in scores.items()})


class ChatCompletions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        choice = {"message": {"role": "assistant", "content": answer_to(request)}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": uuid.uuid4().hex, "choices": [choice], "usage": usage}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Listener(ThreadingHTTPServer):
    # Judges ask many questions at once, and a connection that finds the queue full waits a second.
    request_queue_size = 128


@contextmanager
def mock_model() -> Iterator[str]:
    """Yields its base URL."""
    with Listener(("127.0.0.1", 0), ChatCompletions) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}/v1"
        finally:
            listener.shutdown()
