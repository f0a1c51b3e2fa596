# pip install pydantic-ai-slim openai
import hopscope
from pydantic_ai import Agent

hopscope.init()
Agent.instrument_all()

agent = Agent("openai:gpt-4.1-mini", name="assistant")
print(agent.run_sync("How well do heat pumps work in cold climates?").output)
