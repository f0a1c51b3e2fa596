# pip install llama-index-core llama-index-llms-openai openinference-instrumentation-llama-index
import asyncio
import os

import hopscope
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

hopscope.init()
LlamaIndexInstrumentor().instrument()

usage = {"stream_options": {"include_usage": True}}  # a stream has no token counts without it
llm = OpenAI(model="gpt-4.1-mini", api_base=os.environ.get("OPENAI_BASE_URL"), additional_kwargs=usage)
workflow = AgentWorkflow(agents=[FunctionAgent(name="assistant", llm=llm)])


async def main() -> None:
    print(await workflow.run(user_msg="How well do heat pumps work in cold climates?"))


asyncio.run(main())
