import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';

import type { Attributes } from '@opentelemetry/api';

/** The package's folder, seen from the compiled tests. */
export const ROOT = join(__dirname, '../..');

export const vectors = JSON.parse(readFileSync(join(ROOT, '../vectors.json'), 'utf8')) as {
  envelopes: { name: string; json: string; canonical: string }[];
  refused: { name: string; json: string; error: 'missing_context' | 'malformed' }[];
  carriers: { name: string; carrier: Record<string, string>; hops: number; attributes: Attributes }[];
};

/** Takes OTLP, and stops a run that was sent together with a span named `execute_tool stuck`. */
export async function collector({ silent = false } = {}) {
  const exports: { path?: string; headers: IncomingHttpHeaders; body: Buffer }[] = [];
  const server = createServer((request, response) => {
    if (silent) return;
    void buffer(request).then((body) => {
      const traceId = /runs\/(\w+)\/brake/.exec(request.url ?? '')?.[1];
      if (!traceId) {
        exports.push({ path: request.url, headers: request.headers, body });
        return response.end();
      }
      const stop = exports.some(
        (sent) => sent.body.includes('execute_tool stuck') && sent.body.includes(traceId, 'hex'),
      );
      return response.end(
        JSON.stringify({ stop, reasons: [{ kind: 'loop', agent: null, message: 'it repeats itself' }] }),
      );
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, exports, server };
}

/** Runs a program of its own, since set-up happens once in a process. */
export function node(code: string, env: Record<string, string | undefined>) {
  const program = `const hopscope = require(${JSON.stringify(join(__dirname, '../src'))}); ${code}`;
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(process.execPath, ['-e', program], { env, cwd: ROOT, timeout: 60_000 }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}
