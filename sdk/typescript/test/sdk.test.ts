import assert from 'node:assert/strict';
import { Console } from 'node:console';
import { PassThrough } from 'node:stream';
import { before, beforeEach, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { SpanStatusCode, trace } from '@opentelemetry/api';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { z } from 'zod';

import * as hopscope from '../src';
import { agent, handoff, Handoff, llm, run, step, tool } from '../src';
import { collector, node, vectors } from './support';

const memory = new InMemorySpanExporter();
const other = trace.getTracer('another instrumentor');

before(async () => {
  const ours = hopscope.spanProcessor({ url: (await collector()).url, brake: true });
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(memory), ours] }));
});
beforeEach(() => memory.reset());

function span(name: string, index = 0) {
  const found = memory.getFinishedSpans().filter((candidate) => candidate.name === name)[index];
  assert(found, `no span ${name}`);
  const { attributes, events, links, status } = found;
  return { id: found.spanContext().spanId, parent: found.parentSpanContext?.spanId, attributes, events, links, status };
}

test('scopes nest and repeat the agent and budgets', async () => {
  await run('research', { budget: { usd: 0.5 }, thread: 't1' }, () =>
    agent('planner', { budget: { tokens: 900 } }, async () => {
      await sleep(1);
      step('route', { decision: 'needs facts', state: { round: 1 } }, () => {
        llm('gpt-4.1', { input: [{ role: 'user', content: 'Hi' }] }, (call) => {
          call.usage({ inputTokens: 10, outputTokens: 0 });
          hopscope.score('overall', 4, 'clear');
        });
      });
    }),
  );
  const [root, planner, route] = [span('invoke_workflow research'), span('invoke_agent planner'), span('route')];
  const chat = span('chat gpt-4.1');
  assert.deepEqual([chat.parent, route.parent, planner.parent], [route.id, planner.id, root.id]);
  assert.deepEqual([root.attributes['hopscope.budget.usd'], planner.attributes['hopscope.budget.tokens']], [0.5, 900]);
  assert.deepEqual(
    [route.attributes['hopscope.decision'], route.attributes['hopscope.state']],
    ['needs facts', '{"round":1}'],
  );
  assert.equal(chat.events[0]?.attributes?.['gen_ai.evaluation.score.value'], 4);
  assert.deepEqual(chat.attributes, {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'gpt-4.1',
    'gen_ai.input.messages': '[{"role":"user","parts":[{"type":"text","content":"Hi"}]}]',
    'gen_ai.usage.input_tokens': 10,
    'gen_ai.usage.output_tokens': 0,
    'gen_ai.agent.name': 'planner',
    'gen_ai.conversation.id': 't1',
    'hopscope.run.budget.usd': 0.5,
    'hopscope.agent.budget.tokens': 900,
  });
});

test('other instrumentors inherit, and keep what they set', () => {
  agent('ours', { budget: { usd: 1 } }, () => {
    other.startSpan('plain').end();
    other.startActiveSpan('inner', { attributes: { 'gen_ai.agent.name': 'theirs' } }, (inner) => {
      other.startSpan('below').end();
      inner.end();
    });
  });
  assert.deepEqual(span('plain').attributes, { 'gen_ai.agent.name': 'ours', 'hopscope.agent.budget.usd': 1 });
  for (const name of ['inner', 'below']) assert.deepEqual(span(name).attributes, { 'gen_ai.agent.name': 'theirs' });
});

test('decorators record arguments, results and errors', async () => {
  class Library {
    shelf = 'B';

    @hopscope.wrap(tool, 'search')
    async search(query: string) {
      await sleep(1);
      if (!query) throw new RangeError('no query');
      return [this.shelf];
    }
  }
  assert.deepEqual(await new Library().search('a'), ['B']);
  await assert.rejects(new Library().search(''), RangeError);
  const [good, bad] = [span('execute_tool search'), span('execute_tool search', 1)];
  assert.deepEqual(
    [good.attributes['gen_ai.tool.call.arguments'], good.attributes['gen_ai.tool.call.result']],
    ['a', '["B"]'],
  );
  assert.deepEqual(bad.status, { code: SpanStatusCode.ERROR, message: 'no query' });
});

test('no value fails the program', () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  const echo = hopscope.wrap(tool, 'echo', (value: unknown) => value);
  [cycle, 1n, new Map([[1, 2]]), Symbol('s'), null].forEach((value, index) => {
    assert.equal(echo(value), value);
    assert.match(
      String(span('execute_tool echo', index).attributes['gen_ai.tool.call.result']),
      /Circular|1n|1 => 2|Symbol|null/,
    );
  });
  assert.throws(() => run('r', { budget: { usd: NaN } }, () => 1), /budget usd/);
});

test('envelope vectors', () => {
  for (const { name, json, canonical } of vectors.envelopes) {
    for (const form of [json, Buffer.from(json), JSON.parse(json) as unknown]) {
      assert.equal(JSON.stringify(Handoff.fromJSON(form)), canonical, name);
    }
  }
});

test('refused envelopes are recorded', () => {
  const errors = { missing_context: hopscope.MissingContextError, malformed: hopscope.MalformedEnvelopeError };
  for (const { name, json, error } of vectors.refused) assert.throws(() => Handoff.fromJSON(json), errors[error], name);
  const recorded = memory.getFinishedSpans().map((s) => [s.attributes['hopscope.handoff.valid'], s.status.code]);
  assert.deepEqual(
    recorded,
    vectors.refused.map(() => [false, SpanStatusCode.ERROR]),
  );
});

test('carrier vectors', () => {
  for (const { name, carrier, hops, attributes } of vectors.carriers) {
    hopscope.resume(new Headers(hopscope.resume(carrier, hopscope.inject)), () => {
      other.startSpan(name).end();
      assert.equal(hopscope.traceId(), '0af7651916cd43dd8448eb211c80319c');
      assert.equal(handoff({ to: 'x', goal: 'g' }).hops, hops + 1);
    });
    assert.deepEqual(span(name).attributes, attributes);
  }
});

test('the receiver continues under the handoff', () => {
  const message = run('r', { budget: { usd: 2 } }, () =>
    agent('planner', { budget: { tokens: 5 } }, () =>
      JSON.stringify(handoff({ to: 'writer', goal: 'Write', payload: 'a' })),
    ),
  );
  const onward = agent('writer', { handoff: Handoff.fromJSON(message) }, () => handoff({ to: 'editor', goal: 'Edit' }));
  assert.deepEqual([onward.hops, onward.budget, onward.from], [2, { usd: 2 }, 'writer']);
  const writer = span('invoke_agent writer');
  assert.deepEqual([writer.parent, writer.attributes['hopscope.handoff.from']], [span('handoff writer').id, 'planner']);
  assert.equal(writer.attributes['hopscope.agent.budget.tokens'], undefined);
  assert.equal(span('handoff writer').attributes['hopscope.handoff.payload'], '"a"');
});

test('a repair links to the failed attempt', () => {
  for (const schema of [z.object({ facts: z.array(z.string()) }), { properties: { facts: { type: 'array' } } }]) {
    memory.reset();
    agent('planner', () => {
      const send = (goal: string, facts: unknown = []) =>
        handoff({ to: 'writer', goal, payload: { facts }, schema }).attempt;
      assert.throws(() => send('g', 1), { name: 'InvalidPayloadError', message: /writer fails its schema: \/facts/ });
      assert.deepEqual([send('other work'), send('g'), send('g')], [1, 2, 1]);
    });
    assert.equal(span('handoff writer').attributes['hopscope.handoff.valid'], false);
    assert.equal(span('handoff writer', 2).links[0]?.context.spanId, span('handoff writer').id);
    assert.deepEqual(span('handoff writer', 3).links, []);
  }
});

test('the receiver can refuse a payload', () => {
  agent('planner', () => {
    const first = handoff({ to: 'writer', goal: 'g', payload: 'text' });
    assert.throws(() => first.validate(z.number()), hopscope.InvalidPayloadError);
    const second = handoff({ to: 'writer', goal: 'g', payload: 1, retryOf: first });
    assert.deepEqual([second.attempt, second.validate(z.number()) + 1], [2, 2]);
  });
  const sent = span('handoff writer').id;
  assert.deepEqual(
    [span('handoff writer', 1).parent, span('handoff writer', 2).links[0]?.context.spanId],
    [sent, sent],
  );
});

test('a handoff needs a run, and JSON', () => {
  assert.throws(() => handoff({ to: 'writer', goal: 'g' }), hopscope.MissingContextError);
  assert.throws(
    () => agent('a', () => handoff({ to: 'writer', goal: 'g', payload: 1n })),
    hopscope.InvalidPayloadError,
  );
  assert.equal(span('handoff writer', 1).attributes['hopscope.handoff.valid'], false);
});

test('callbacks, subprocesses, logs and model requests carry the trace id', async () => {
  const text = new PassThrough();
  const log = new Console(text);
  hopscope.traceConsole(log);
  const [id, later, env] = agent('a', (self) => {
    log.info('%d in', 1);
    assert.deepEqual(Object.keys(hopscope.traceHeaders()), ['traceparent']);
    return [self.traceId, hopscope.bind(hopscope.traceId), hopscope.environ()] as const;
  });
  log.info('out');
  assert.equal(String(text.read()), `1 in trace_id=${id}\nout\n`);
  assert.equal(later(), id);
  assert.equal((await node('console.log(hopscope.resume(process.env, hopscope.traceId))', env)).stdout.trim(), id);
});

test('the brake stops only the run that loops', async () => {
  const looping = run('r', async () => {
    for (let round = 0; round < 2000; round++) await tool('stuck', () => sleep(10));
  });
  await assert.rejects(looping, { name: 'BrakeError', message: /it repeats itself/ });
  assert.equal(
    run('healthy', () => tool('fine', () => 1)),
    1,
  );
});
