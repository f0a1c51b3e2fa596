# pip install smolagents openai openinference-instrumentation-smolagents
import hopscope
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIModel, ToolCallingAgent

hopscope.init()
SmolagentsInstrumentor().instrument()

agent = ToolCallingAgent(name="assistant", model=OpenAIModel("gpt-4.1-mini"), tools=[], max_steps=3)
print(agent.run("How well do heat pumps work in cold climates?"))
