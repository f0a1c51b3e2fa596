// npm install ai @ai-sdk/openai @ai-sdk/otel @opentelemetry/sdk-node @opentelemetry/exporter-trace-otlp-http zod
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
