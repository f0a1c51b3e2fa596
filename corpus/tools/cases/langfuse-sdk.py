"""The Langfuse SDK: decorated agents and tools around its OpenAI wrapper.

The writer calls the API without the wrapper and reports its generation by hand.
"""

import json
import os
from typing import Any
from urllib.request import Request, urlopen

import common
from langfuse import get_client, observe, propagate_attributes
from langfuse.openai import OpenAI

langfuse = get_client()
client = OpenAI()
TOOLS = {function.__name__: observe(as_type="tool")(function) for function in (common.search, common.fetch)}
SCHEMAS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": {arg: {"type": "string"}}}},
    }
    for name, arg in [("search", "query"), ("fetch", "url")]
]


def opening(instructions: str, task: str) -> list[Any]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": task}]


def run_tool(call: Any) -> str:
    try:
        return TOOLS[call.function.name](**json.loads(call.function.arguments))
    except ConnectionError as error:
        return f"Error: {error}"


@observe(as_type="generation")
def draft(messages: list[Any]) -> str:
    body = json.dumps({"model": "o4-mini", "messages": messages}).encode()
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, {"Content-Type": "application/json"})
    with urlopen(request) as response:
        reply = json.load(response)
    usage = reply["usage"]
    reasoning = usage["completion_tokens_details"]["reasoning_tokens"]
    langfuse.update_current_generation(
        model=reply["model"],
        usage_details={  # Langfuse adds these up, so they must not overlap
            "input": usage["prompt_tokens"],
            "output": usage["completion_tokens"] - reasoning,
            "output_reasoning_tokens": reasoning,
        },
    )
    return reply["choices"][0]["message"]["content"]


@observe(as_type="agent")
def writer(findings: str) -> str:
    return draft(opening(common.WRITER, findings))


@observe(as_type="agent")
def researcher(task: str) -> str:
    messages = opening(common.RESEARCHER, task)
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=SCHEMAS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content or ""
        messages.append(message)
        messages += [{"role": "tool", "tool_call_id": c.id, "content": run_tool(c)} for c in message.tool_calls]


@observe(as_type="agent")
def planner(question: str) -> str:
    reply = client.chat.completions.create(model="gpt-4.1", messages=opening(common.PLANNER, question))
    return writer(researcher(reply.choices[0].message.content))


with propagate_attributes(session_id="conversation-1", user_id="user-1"):
    print(planner(common.QUERY))
langfuse.shutdown()
