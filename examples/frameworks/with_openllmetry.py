# pip install anthropic httpx traceloop-sdk
# export TRACELOOP_BASE_URL=http://127.0.0.1:4318 TRACELOOP_METRICS_ENABLED=false
from anthropic import Anthropic
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent

Traceloop.init(app_name="my-app", telemetry_enabled=False)


@agent(name="assistant")
def assistant(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    return Anthropic().messages.create(model="claude-haiku-4-5", max_tokens=1024, messages=messages).content[0].text


print(assistant("How well do heat pumps work in cold climates?"))
