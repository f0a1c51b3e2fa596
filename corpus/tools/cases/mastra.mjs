// Mastra with subagents, exported by its OpenTelemetry exporter.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { openai } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { createTool } from '@mastra/core/tools';
import { Observability } from '@mastra/observability';
import { OtelExporter } from '@mastra/otel-exporter';
import { z } from 'zod';

const search = createTool({
  id: 'search',
  description: 'Search the web.',
  inputSchema: z.object({ query: z.string() }),
  execute: async ({ query }) => {
    await sleep(60);
    appendFileSync('tools.log', 'search ok\n');
    return `Top result for '${query}': https://example.com/heat-pumps`;
  },
});
const fetch = createTool({
  id: 'fetch',
  description: 'Download a page.',
  inputSchema: z.object({ url: z.string() }),
  execute: async ({ url }) => {
    await sleep(150);
    appendFileSync('tools.log', 'fetch failed\n');
    throw new Error(`503 Service Unavailable: ${url}`);
  },
});

const agent = (name, model, instructions, options) =>
  new Agent({ id: name, name, description: `The team's ${name}.`, model: openai(model), instructions, ...options });

const researcher = agent('researcher', 'gpt-4o-mini', 'Collect facts with your tools and report them. [role-2]', {
  tools: { search, fetch },
});
const writer = agent('writer', 'o4-mini', 'Write a short answer from the findings. [role-3]');
const planner = agent('planner', 'gpt-4.1', 'Plan the work and pass it to the right colleague. [role-1]', {
  agents: { researcher, writer },
});

const endpoint = `${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`;
const exporter = new OtelExporter({
  provider: { custom: { endpoint, protocol: 'http/protobuf' } },
  batchSize: 4,
  signals: { logs: false },
});
const observability = new Observability({
  configs: { otel: { serviceName: process.env.OTEL_SERVICE_NAME, exporters: [exporter] } },
});
const mastra = new Mastra({ agents: { planner, researcher, writer }, observability });

console.log((await mastra.getAgent('planner').generate(process.env.QUERY)).text);
await observability.flush();
await mastra.shutdown();
