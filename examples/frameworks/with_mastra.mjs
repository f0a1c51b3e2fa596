// npm install @mastra/core @mastra/observability @mastra/otel-exporter @opentelemetry/exporter-trace-otlp-proto @ai-sdk/openai zod
// export HOPSCOPE_URL=http://127.0.0.1:4318
import { openai } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { Observability } from '@mastra/observability';
import { OtelExporter } from '@mastra/otel-exporter';

const custom = { endpoint: `${process.env.HOPSCOPE_URL}/v1/traces`, protocol: 'http/protobuf' };
const exporters = [new OtelExporter({ provider: { custom }, signals: { logs: false } })];
const observability = new Observability({ configs: { otel: { serviceName: 'my-app', exporters } } });

const assistant = new Agent({ id: 'assistant', name: 'assistant', model: openai('gpt-4.1-mini'), instructions: 'Be brief.' });
const mastra = new Mastra({ agents: { assistant }, observability });
console.log((await mastra.getAgent('assistant').generate('How well do heat pumps work in cold climates?')).text);
await observability.flush();
await mastra.shutdown();
