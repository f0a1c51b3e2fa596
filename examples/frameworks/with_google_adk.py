# pip install google-adk litellm
# export OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true
import asyncio

from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.telemetry.setup import maybe_set_otel_providers

maybe_set_otel_providers()  # it sends prompts as log records, so it sets up logs as well as traces

agent = Agent(name="assistant", model=LiteLlm("openai/gpt-4.1-mini"))
asyncio.run(InMemoryRunner(agent=agent).run_debug("How well do heat pumps work in cold climates?"))
