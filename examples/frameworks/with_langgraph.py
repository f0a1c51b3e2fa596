# pip install langgraph langchain langchain-openai openinference-instrumentation-langchain
import hopscope
from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor

hopscope.init()
LangChainInstrumentor().instrument()

agent = create_agent("openai:gpt-4.1-mini", name="assistant")
print(agent.invoke({"messages": [("user", "How well do heat pumps work in cold climates?")]})["messages"][-1].content)
