// The agent's part of tests/captured/first_use.rs: the real Claude Code hands off one question, with
// whatever `handoff setup` wrote for it. Usage: first-use.js QUESTION FILE...
// The task's id goes to stderr once the agent has ended its turn, and the conversation to stdout.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';

import { claude } from './hosts/clis.js';
import { startModel } from './hosts/model.js';
import { PACKAGES } from './support/rig.js';

const [prompt, ...files] = process.argv.slice(2);
const ended = new AbortController();
const model = await startModel(claude.api, { atEnd: (close) => ended.signal.addEventListener('abort', close) }, ended.signal);
// As for a user, only what setup wrote leads the agent to Handoff.
const env = { HOME: process.env.HOME, PATH: process.env.PATH, ...claude.env?.(model.url) };
const agent = spawn(path.join(PACKAGES, claude.program), claude.args, { env, stdio: ['ignore', 'inherit', 'inherit'] });
process.on('exit', () => agent.kill());
const exit = once(agent, 'close').finally(() => ended.abort());

(await model.nextTurn()).reply({ tool: 'handoff_create_task', input: { type: 'research', prompt, files } });
const created = await model.nextTurn();
const taskId = created.history.match(/ho_[0-9A-Z]{26}/g)?.at(-1);
assert.ok(taskId, `No task was created: ${created.history.slice(-2000)}`);
created.reply({ text: 'Handed off.' });
console.error(taskId);

(await model.nextTurn()).reply({ tool: 'handoff_get_result', input: { taskId } });
const answered = await model.nextTurn();
console.log(answered.history);
answered.reply({ text: 'The answer is in.' });
assert.deepEqual(await exit, [0, null]);
