// The relay's last process: it takes one task from the queue, and writes the answer.
import { existsSync } from 'node:fs';
import { readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import * as hopscope from 'hopscope';

const { QUEUE, OPENAI_API_KEY, OPENAI_BASE_URL = 'https://api.openai.com/v1', MODEL = 'gpt-4.1-mini' } = process.env;

hopscope.init({ service: 'writer-node', brake: true });

function write({ question, facts }) {
  const messages = [
    { role: 'system', content: 'You are the writer. Answer the question from the findings.' },
    { role: 'user', content: `Question: ${question}\nFindings:\n${facts.join('\n')}` },
  ];
  return hopscope.llm(MODEL, { provider: 'openai', input: messages }, async (call) => {
    const response = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${OPENAI_API_KEY}`, 'content-type': 'application/json', ...hopscope.traceHeaders() },
      body: JSON.stringify({ model: MODEL, messages }),
    });
    if (!response.ok) throw new Error(`the model answered ${response.status}`);
    const { id, model, usage, choices } = await response.json();
    call.response({ id, model });
    call.usage({
      inputTokens: usage.prompt_tokens,
      outputTokens: usage.completion_tokens,
      cacheReadTokens: usage.prompt_tokens_details?.cached_tokens,
    });
    return choices[0].message.content;
  });
}

function handle(message) {
  let handoff;
  try {
    handoff = hopscope.Handoff.fromJSON(message);
  } catch (error) {
    if (!(error instanceof hopscope.MissingContextError)) throw error;
    console.log(`writer: ${error.message}; carrying on in a trace of its own`);
  }
  const { payload, thread } = JSON.parse(message);
  return hopscope.agent('writer', { handoff, thread, input: payload }, () => write(payload));
}

let task;
while (!task && !existsSync(join(QUEUE, 'closed'))) {
  await sleep(20);
  task = (await readdir(QUEUE)).find((name) => name.endsWith('.task'));
}
if (task) {
  const path = join(QUEUE, task);
  await writeFile(`${path}.draft`, await handle(await readFile(path, 'utf8')));
  await rename(`${path}.draft`, path.replace(/task$/, 'reply'));
}
