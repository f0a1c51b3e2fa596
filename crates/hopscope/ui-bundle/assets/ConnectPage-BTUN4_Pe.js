import{$n as e,A as t,Cn as n,Dn as r,F as i,J as a,Nn as o,Ot as s,k as c,or as l,rt as u}from"./common-DUFH-5Lm.js";var d=Object.assign({"../../../../examples/frameworks/with_agent_framework.py":`# pip install agent-framework-core agent-framework-openai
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
`,"../../../../examples/frameworks/with_crewai.py":`# pip install crewai openinference-instrumentation-crewai openinference-instrumentation-openai
import hopscope
from crewai import Agent, Crew, Task
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

hopscope.init()
CrewAIInstrumentor().instrument()
OpenAIInstrumentor().instrument()  # this one records the model calls

agent = Agent(role="assistant", goal="A clear answer", backstory="An engineer.", llm="gpt-4.1-mini")
task = Task(description="How well do heat pumps work in cold climates?", expected_output="An answer", agent=agent)
print(Crew(agents=[agent], tasks=[task], tracing=False).kickoff())
`,"../../../../examples/frameworks/with_google_adk.py":`# pip install google-adk litellm
# export OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true
import asyncio

from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.telemetry.setup import maybe_set_otel_providers

maybe_set_otel_providers()  # it sends prompts as log records, so it sets up logs as well as traces

agent = Agent(name="assistant", model=LiteLlm("openai/gpt-4.1-mini"))
asyncio.run(InMemoryRunner(agent=agent).run_debug("How well do heat pumps work in cold climates?"))
`,"../../../../examples/frameworks/with_langfuse.py":`# pip install langfuse openai
# export LANGFUSE_BASE_URL=http://127.0.0.1:4318 LANGFUSE_PUBLIC_KEY=any LANGFUSE_SECRET_KEY=any
from langfuse import get_client, observe
from langfuse.openai import OpenAI


@observe(as_type="agent")
def assistant(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    return OpenAI().chat.completions.create(model="gpt-4.1-mini", messages=messages).choices[0].message.content


print(assistant("How well do heat pumps work in cold climates?"))
get_client().shutdown()
`,"../../../../examples/frameworks/with_langgraph.py":`# pip install langgraph langchain langchain-openai openinference-instrumentation-langchain
import hopscope
from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor

hopscope.init()
LangChainInstrumentor().instrument()

agent = create_agent("openai:gpt-4.1-mini", name="assistant")
print(agent.invoke({"messages": [("user", "How well do heat pumps work in cold climates?")]})["messages"][-1].content)
`,"../../../../examples/frameworks/with_llamaindex.py":`# pip install llama-index-core llama-index-llms-openai openinference-instrumentation-llama-index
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
`,"../../../../examples/frameworks/with_mastra.mjs":`// npm install @mastra/core @mastra/observability @mastra/otel-exporter @opentelemetry/exporter-trace-otlp-proto @ai-sdk/openai zod
// export HOPSCOPE_URL=http://127.0.0.1:4318
import { openai } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { Observability } from '@mastra/observability';
import { OtelExporter } from '@mastra/otel-exporter';

const custom = { endpoint: \`\${process.env.HOPSCOPE_URL}/v1/traces\`, protocol: 'http/protobuf' };
const exporters = [new OtelExporter({ provider: { custom }, signals: { logs: false } })];
const observability = new Observability({ configs: { otel: { serviceName: 'my-app', exporters } } });

const assistant = new Agent({ id: 'assistant', name: 'assistant', model: openai('gpt-4.1-mini'), instructions: 'Be brief.' });
const mastra = new Mastra({ agents: { assistant }, observability });
console.log((await mastra.getAgent('assistant').generate('How well do heat pumps work in cold climates?')).text);
await observability.flush();
await mastra.shutdown();
`,"../../../../examples/frameworks/with_openai_agents.py":`# pip install openai-agents openinference-instrumentation-openai-agents
import hopscope
from agents import Agent, Runner, set_trace_processors
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

hopscope.init()
set_trace_processors([])  # the default processor uploads traces to OpenAI
OpenAIAgentsInstrumentor().instrument()

agent = Agent(name="assistant", model="gpt-4.1-mini")
print(Runner.run_sync(agent, "How well do heat pumps work in cold climates?").final_output)
`,"../../../../examples/frameworks/with_openai_client.py":`# pip install openai httpx opentelemetry-instrumentation-openai-v2
# export OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true
import hopscope
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.logs import set_logger_provider
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

hopscope.init()
logs = LoggerProvider()  # prompts and answers travel as log records
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
set_logger_provider(logs)
OpenAIInstrumentor().instrument()

with hopscope.agent("assistant"):
    messages = [{"role": "user", "content": "How well do heat pumps work in cold climates?"}]
    print(OpenAI().chat.completions.create(model="gpt-4.1-mini", messages=messages).choices[0].message.content)
`,"../../../../examples/frameworks/with_openllmetry.py":`# pip install anthropic httpx traceloop-sdk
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
`,"../../../../examples/frameworks/with_pydantic_ai.py":`# pip install pydantic-ai-slim openai
import hopscope
from pydantic_ai import Agent

hopscope.init()
Agent.instrument_all()

agent = Agent("openai:gpt-4.1-mini", name="assistant")
print(agent.run_sync("How well do heat pumps work in cold climates?").output)
`,"../../../../examples/frameworks/with_smolagents.py":`# pip install smolagents openai openinference-instrumentation-smolagents
import hopscope
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIModel, ToolCallingAgent

hopscope.init()
SmolagentsInstrumentor().instrument()

agent = ToolCallingAgent(name="assistant", model=OpenAIModel("gpt-4.1-mini"), tools=[], max_steps=3)
print(agent.run("How well do heat pumps work in cold climates?"))
`,"../../../../examples/frameworks/with_strands.py":`# pip install strands-agents openai
import hopscope
from strands import Agent
from strands.models.openai import OpenAIModel

hopscope.init()

agent = Agent(name="assistant", model=OpenAIModel(model_id="gpt-4.1-mini"))
agent("How well do heat pumps work in cold climates?")
`,"../../../../examples/frameworks/with_vercel_ai.mjs":`// npm install ai @ai-sdk/openai @ai-sdk/otel @opentelemetry/sdk-node @opentelemetry/exporter-trace-otlp-http zod
// export OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_METRICS_EXPORTER=none OTEL_LOGS_EXPORTER=none
import { openai } from '@ai-sdk/openai';
import { OpenTelemetry } from '@ai-sdk/otel';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { ToolLoopAgent, registerTelemetry } from 'ai';

const sdk = new NodeSDK({ traceExporter: new OTLPTraceExporter() });
sdk.start();
registerTelemetry(new OpenTelemetry());

const agent = new ToolLoopAgent({ model: openai('gpt-4.1-mini'), telemetry: { functionId: 'assistant' } });
console.log((await agent.generate({ prompt: 'How well do heat pumps work in cold climates?' })).text);
await sdk.shutdown();
`}),f=new Map(Object.entries({openai_agents:`OpenAI Agents SDK`,langgraph:`LangGraph`,pydantic_ai:`Pydantic AI`,crewai:`CrewAI`,llamaindex:`LlamaIndex`,google_adk:`Google ADK`,agent_framework:`Microsoft Agent Framework`,strands:`Strands Agents`,smolagents:`smolagents`,vercel_ai:`Vercel AI SDK`,mastra:`Mastra`,openai_client:`OpenAI client`,openllmetry:`Anthropic client`,langfuse:`Langfuse SDK`}));function p({keys_required:e,project:t},n){let r=e=>`OTEL_EXPORTER_OTLP_HEADERS=${e}`;return e?n?.id===`langfuse`?[`export LANGFUSE_SECRET_KEY=YOUR_KEY`]:[`export ${n?.usesSdk?`HOPSCOPE_KEY=YOUR_KEY`:r(`Authorization=Bearer%20YOUR_KEY`)}`]:!t||t==="default"?[]:[`export ${n?.usesSdk?`HOPSCOPE_PROJECT=${t}`:r(`x-hopscope-project=${t}`)}`]}var m=l(),h=function(e){let t=[...f.keys()];return Object.entries(d).map(([t,n])=>{let r=t.slice(t.lastIndexOf(`/`)+1),i=r.replace(/^with_|\.\w+$/g,``),a=n.replaceAll(`http://127.0.0.1:4318`,e).trimEnd().split(`
`),o=a.findIndex(e=>!/^(#|\/\/) /.test(e)),c=a.slice(0,o).map(e=>e.replace(/^\S+ /,``)),l=n.includes(`import hopscope`);return l&&c.push(`pip install ./sdk/python  # in Hopscope's repository`,`export HOPSCOPE_URL=${e}`),{id:i,title:f.get(i)??s(i),file:r,commands:c,usesSdk:l,code:a.slice(o).join(`
`)}}).sort((e,n)=>t.indexOf(e.id)-t.indexOf(n.id))}(location.origin);function g({title:e,text:t}){return m.jsxs(`section`,{className:`snippet`,children:[m.jsxs(`header`,{className:`row`,children:[m.jsx(`h3`,{className:`label grow`,children:e}),m.jsx(u,{text:t,label:`Copy: ${e}`})]}),m.jsx(`pre`,{className:`code`,children:t})]})}function _(){let[s]=i(),l=e({...r,refetchInterval:1e3}).data,u=e(o).data,d=s.get(`with`)??h[0]?.id,f=h.find(({id:e})=>e===d),_=u?p(u,f):[];return m.jsxs(`div`,{className:`scroller`,children:[m.jsx(`title`,{children:`Connect · Hopscope`}),m.jsxs(`div`,{className:`connect stack loose`,children:[m.jsxs(`header`,{className:`row top spread`,children:[m.jsxs(`div`,{children:[m.jsx(`h1`,{children:`Connect your agents`}),m.jsx(`p`,{className:`muted`,children:`Hopscope takes OpenTelemetry from any framework. Choose yours, and run it once.`})]}),m.jsx(`div`,{className:`listening`,role:`status`,children:l?m.jsxs(n,{className:`status`,"data-status":`ok`,href:t(l.trace_id),children:[`Latest run `,m.jsx(a,{at:l.start_time})]}):m.jsx(`span`,{className:`status`,"data-status":`running`,children:`Waiting for the first span`})})]}),m.jsxs(`div`,{className:`panel setups`,children:[m.jsx(`nav`,{"aria-label":`Frameworks`,children:[...h,{id:`other`,title:`Any OpenTelemetry SDK`}].map(({id:e,title:t})=>m.jsx(n,{href:c(location.pathname,{with:e}),replace:!0,"aria-current":e===d,children:t},e))}),m.jsxs(`div`,{className:`stack loose`,children:[m.jsx(`h2`,{children:f?.title??`Any OpenTelemetry SDK`}),f?m.jsxs(m.Fragment,{children:[m.jsx(g,{title:`1. Install it, and point it here`,text:[...f.commands,..._].join(`
`)}),m.jsx(g,{title:`2. Set your provider's key, and run ${f.file}`,text:f.code})]}):m.jsx(g,{title:`Point its OTLP exporter here`,text:[`export OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}`,`export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf`,..._].join(`
`)}),u?.keys_required&&m.jsxs(`p`,{className:`muted`,children:[`This server needs a key to take spans. `,m.jsx(`code`,{children:`hopscope keys`}),` makes one with the ingest scope.`]})]})]}),m.jsxs(`p`,{className:`muted`,children:[`Only looking? `,m.jsx(`code`,{children:`hopscope demo`}),` serves sample runs, and `,m.jsx(`code`,{children:`hopscope import`}),` loads trace files.`]})]})]})}export{_ as default};