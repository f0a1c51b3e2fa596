# pip install agent-framework-core agent-framework-openai
import asyncio

import hopscope
from agent_framework import Agent
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatClient

hopscope.init()
enable_instrumentation(enable_sensitive_data=True)  # records prompts and answers


async def main() -> None:
    agent = Agent(client=OpenAIChatClient(model="gpt-4.1-mini"), name="assistant")
    print(await agent.run("How well do heat pumps work in cold climates?"))


asyncio.run(main())
