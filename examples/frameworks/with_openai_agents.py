# pip install openai-agents openinference-instrumentation-openai-agents
import hopscope
from agents import Agent, Runner, set_trace_processors
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

hopscope.init()
set_trace_processors([])  # the default processor uploads traces to OpenAI
OpenAIAgentsInstrumentor().instrument()

agent = Agent(name="assistant", model="gpt-4.1-mini")
print(Runner.run_sync(agent, "How well do heat pumps work in cold climates?").final_output)
