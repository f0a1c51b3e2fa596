"""The relay's second process: it takes work over HTTP, and hands the writing to Node through a queue."""

import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

import hopscope

BREAK = os.environ.get("BREAK")
NOTES = (Path(__file__).parents[1] / "notes.txt").read_text().splitlines()
FINDINGS = {"type": "object", "required": ["question", "facts"], "properties": {"facts": {"type": "array"}}}
MAX_ROUNDS = 60  # the brake stops a runaway long before this


def ask(instructions: str, prompt: str) -> str:
    model = os.environ.get("MODEL", "gpt-4.1-mini")
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    body = json.dumps({"model": model, "messages": messages}).encode()
    with hopscope.llm(model, provider="openai", messages=messages) as call:
        with urlopen(Request(url, body, headers | hopscope.trace_headers()), timeout=60) as response:
            reply = json.load(response)
        usage, text = reply["usage"], str(reply["choices"][0]["message"]["content"])
        call.response(model=reply["model"], id=reply["id"])
        call.usage(
            input_tokens=usage["prompt_tokens"],
            output_tokens=usage["completion_tokens"],
            cache_read_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        )
        call.output(text)
        return text


@hopscope.tool("search")
def search(keyword: str) -> list[str]:
    time.sleep(0.1)  # as a search service would
    return [note for note in NOTES if keyword.strip(" .").lower() in note.lower()]


def research(task: hopscope.Handoff) -> hopscope.Handoff:
    instructions = "You are the researcher. Reply with one keyword to search for."
    keyword = ask(instructions, task.goal)
    facts = search(keyword)
    for _ in range(MAX_ROUNDS if BREAK in ("loop", "budget") else 0):
        if BREAK == "loop":
            search(keyword)
        else:
            ask(instructions, task.goal)

    goal, findings = "Answer the question from the facts.", {**task.payload, "facts": facts}
    draft = {**findings, "facts": " ".join(facts)} if BREAK == "handoff" else findings
    try:
        return hopscope.handoff(to="writer", goal=goal, payload=draft, schema=FINDINGS)
    except hopscope.InvalidPayloadError as error:
        print(f"researcher: {error}; repairing it", flush=True)
        return hopscope.handoff(to="writer", goal=goal, payload=findings, schema=FINDINGS)


def enqueue(envelope: hopscope.Handoff) -> str:
    """The queue is a folder of messages. Each is renamed into place, so a reader never sees half of one."""
    message = json.loads(envelope.to_json())
    if BREAK == "context":
        del message["traceparent"]
    draft = Path(os.environ["QUEUE"], str(time.time_ns()))
    draft.write_text(json.dumps(message))
    draft.rename(draft.with_suffix(".task"))
    reply, deadline = draft.with_suffix(".reply"), time.monotonic() + 90
    while not reply.exists():
        if time.monotonic() > deadline:
            raise TimeoutError("the writer did not reply")
        time.sleep(0.02)
    return reply.read_text()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            task = hopscope.Handoff.from_json(self.rfile.read(int(self.headers["content-length"])))
            with hopscope.agent("researcher", handoff=task, input=task.goal):
                envelope = research(task)
            status, text = 200, enqueue(envelope)
        except (hopscope.HopscopeError, OSError) as error:
            status, text = 500, f"researcher: {error}"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    hopscope.init(service="researcher-python", brake=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = False
        Path(os.environ["QUEUE"], "researcher.port").write_text(str(server.server_port))
        server.handle_request()
