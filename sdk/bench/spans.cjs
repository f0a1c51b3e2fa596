// Makes tool spans with the bare OpenTelemetry SDK or with ours: spans.cjs bare|sdk|brake BATCHES.
const load = require('node:module').createRequire(`${__dirname}/../typescript/`);
const { context } = load('@opentelemetry/api');
const { AsyncLocalStorageContextManager } = load('@opentelemetry/context-async-hooks');
const { OTLPTraceExporter } = load('@opentelemetry/exporter-trace-otlp-proto');
const { BasicTracerProvider, BatchSpanProcessor } = load('@opentelemetry/sdk-trace-base');
const hopscope = load('hopscope');

const BATCH = 500;

function bare(batches) {
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
  const tracer = provider.getTracer('bench');
  tracer.startActiveSpan('invoke_agent researcher', async () => {
    for (let batch = 0; batch < batches; batch++) {
      for (let page = 0; page < BATCH; page++) {
        const attributes = {
          'gen_ai.operation.name': 'execute_tool',
          'gen_ai.tool.name': 'search',
          'gen_ai.tool.call.arguments': JSON.stringify({ query: 'heat pumps', page }),
        };
        tracer.startActiveSpan('execute_tool search', { attributes }, (span) => {
          span.setAttribute('gen_ai.tool.call.result', 'three results').end();
        });
      }
      await provider.forceFlush();
    }
  });
}

function ours(batches, brake) {
  hopscope.init({ brake });
  hopscope.run('bench', { budget: { usd: 1 } }, () =>
    hopscope.agent('researcher', async () => {
      for (let batch = 0; batch < batches; batch++) {
        for (let page = 0; page < BATCH; page++) {
          hopscope.tool('search', { input: { query: 'heat pumps', page } }, () => 'three results');
        }
        await hopscope.flush();
      }
    }),
  );
}

const [mode, batches] = process.argv.slice(2);
if (mode === 'bare') bare(Number(batches));
else ours(Number(batches), mode === 'brake');
