# pip install strands-agents openai
import hopscope
from strands import Agent
from strands.models.openai import OpenAIModel

hopscope.init()

agent = Agent(name="assistant", model=OpenAIModel(model_id="gpt-4.1-mini"))
agent("How well do heat pumps work in cold climates?")
