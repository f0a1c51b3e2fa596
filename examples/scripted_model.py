"""The corpus's mock of the OpenAI and Anthropic APIs, scripted for the examples. It keeps a list of its calls."""

import json
import re
import sys
import threading
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "corpus" / "tools"))
from mock_llm import Json, MockLLM, Reply

ANSWERS = {
    "assistant": "They work well: at -15 C they still deliver about twice the heat of a resistance heater.",
    "planner": "Look up how efficiency changes below freezing.",
    "researcher": "efficiency",
    "decomposer": "Is efficiency kept in frost?\nIs installation dear?\nIs a defrost a problem?\nIs backup needed?",
    "summariser": "Efficiency falls as the air cools.\nAt -15 C the output is about twice the input.",
    "critic": "The findings say nothing of the coldest nights.",
    "writer": "Heat pumps work well in the cold, with less efficiency and a backup for the coldest hours.",
}


class ScriptedModel(MockLLM):
    """Answers as the role that a request names with `You are the ...`, else as the assistant."""

    def __init__(self) -> None:
        super().__init__(0, {role: [{"text": text}] * 100 for role, text in ANSWERS.items()}, "examples")
        url = f"http://127.0.0.1:{self.server_port}"
        keys = {"OPENAI_API_KEY": "scripted", "ANTHROPIC_API_KEY": "scripted"}
        self.environment = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, **keys}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, request: Json, id_prefix: str, tool_prefix: str) -> Reply:
        named = re.search(f"You are the ({'|'.join(ANSWERS)})", json.dumps(request))
        number = list(ANSWERS).index(named[1]) + 1 if named else 1
        return super().play({**request, "instructions": f"[role-{number}]"}, id_prefix, tool_prefix)
