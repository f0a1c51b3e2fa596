// Sends one run with a Node exporter, which reads its settings from OTEL_* variables, and prints the trace id.
// Usage: node send_run.js http|proto|grpc NOTE_LENGTH
import process from 'node:process';

import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';

const [flavour, noteLength] = process.argv.slice(2);
const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${flavour}`);
const provider = new BasicTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'node' }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const tracer = provider.getTracer('tests');
const agent = tracer.startSpan('invoke_agent writer');
const attributes = {
  'gen_ai.operation.name': 'chat',
  'gen_ai.request.model': 'gpt-4.1',
  'gen_ai.request.temperature': 1,
  'gen_ai.usage.input_tokens': 1000,
  'gen_ai.usage.output_tokens': 100,
  note: '热'.repeat(Number(noteLength)),
};
tracer.startSpan('chat', { attributes }, trace.setSpan(ROOT_CONTEXT, agent)).end();
agent.end();
await provider.forceFlush();
await provider.shutdown();
process.stdout.write(agent.spanContext().traceId);
