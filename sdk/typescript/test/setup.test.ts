import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { collector, node, ROOT } from './support';

const WORK = `
  const message = hopscope.agent('a', { input: 'secret' }, () =>
    JSON.stringify(hopscope.handoff({ to: 'b', goal: 'secret', payload: 'secret' })));
  hopscope.agent('b', { handoff: hopscope.Handoff.fromJSON(message) }, () => console.log('done'));
`;

for (const ending of ['', 'process.exit(3)', 'throw new Error()']) {
  test(`spans are sent with the key and project after ${ending || 'the end'}`, async () => {
    const { url, exports } = await collector();
    await node(`hopscope.init(); ${WORK} ${ending}`, {
      HOPSCOPE_URL: `${url}/`,
      HOPSCOPE_KEY: 'k',
      HOPSCOPE_PROJECT: 'p',
    });
    const seen = exports.map(({ path, headers, body }) => {
      return [path, headers.authorization, headers['x-hopscope-project'], body.includes('invoke_agent b')];
    });
    assert.deepEqual(seen, [['/v1/traces', 'Bearer k', 'p', true]]);
  });
}

test('the standard variables work, and content can stay home', async () => {
  const { url, exports } = await collector();
  await node(`hopscope.init({ content: false }); ${WORK}`, { OTEL_EXPORTER_OTLP_ENDPOINT: url });
  assert.deepEqual(
    exports.map(({ body }) => body.includes('secret')),
    [false],
  );
});

test('a provider that was there first stays, and the SDK says what it misses', async () => {
  const { url, exports } = await collector();
  const first = `require('@opentelemetry/api').trace.setGlobalTracerProvider(
    new (require('@opentelemetry/sdk-trace-base').BasicTracerProvider)());`;
  const { stderr } = await node(`${first} hopscope.init(); ${WORK}`, { HOPSCOPE_URL: url });
  assert.match(stderr, /another tracer provider/);
  assert.equal(exports.length, 1);
});

test('a silent or dead server fails nothing, and nor does tracing being off', async () => {
  const { url, server } = await collector({ silent: true });
  const program = `hopscope.init({ brake: true }); ${WORK}`;
  const silent = await node(program, { HOPSCOPE_URL: url });
  server.close().closeAllConnections();
  const dead = await node(program, { HOPSCOPE_URL: url });
  const off = await node(program, { HOPSCOPE_URL: url, OTEL_SDK_DISABLED: 'true' });
  for (const { status, stdout } of [silent, dead, off]) assert.deepEqual([status, stdout], [0, 'done\n']);
  assert.match(dead.stderr, /cannot send spans/);
});

test('the tarball imports under ESM and CommonJS, as one copy', (t) => {
  const cwd = mkdtempSync(join(tmpdir(), 'hopscope-'));
  t.after(() => rmSync(cwd, { recursive: true }));
  execFileSync('npm', ['pack', '--silent', '--pack-destination', cwd], { cwd: ROOT });
  const [tarball = ''] = readdirSync(cwd);
  const installed = join(cwd, 'node_modules/hopscope');
  mkdirSync(installed, { recursive: true });
  execFileSync('tar', ['-xf', tarball, '-C', installed, '--strip-components=1'], { cwd });
  const manifest = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8')) as Record<string, object>;
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })) {
    mkdirSync(dirname(join(cwd, 'node_modules', name)), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  }
  const program = `
    import { createRequire } from 'node:module';
    import { run, Handoff } from 'hopscope';
    console.log(run('r', () => Handoff === createRequire(process.cwd() + '/')('hopscope').Handoff));
  `;
  assert.equal(execFileSync(process.execPath, ['--input-type=module', '-e', program], { cwd }).toString(), 'true\n');
});
