// The real coding agents hand off, stop, are resumed by our hook and fetch the answer.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { on } from 'node:events';
import { createInterface } from 'node:readline';
import { describe, test } from 'node:test';

import { call, connectClient } from './clients/typescript.js';
import { claude, codex, copilot, gemini } from './hosts/clis.js';
import { startSession } from './hosts/session.js';
import { PATIENCE } from './support/rig.js';

/**
 * @typedef {import('./hosts/model.js').Turn} Turn
 * @typedef {import('./hosts/session.js').Session} Session
 */

/** @type {(text: string, part: string) => number} */
const count = (text, part) => text.split(part).length - 1;

/**
 * Plays the agent and ChatGPT through one handoff.
 * @param {Session} session
 * @param {Turn} turn in which the agent decides to hand off
 * @param {() => Promise<unknown>} [atRest] what else to wait for before ChatGPT answers
 * @returns {Promise<Turn>} the turn in which the agent has the answer
 */
async function handOff({ rig, nextTurn, ended }, turn, atRest) {
  const [prompt, answer] = [`Question ${randomUUID()}`, `Answer ${randomUUID()}`];
  turn.reply({ tool: 'handoff_create_task', input: { type: 'research', prompt } });

  const created = await nextTurn();
  const taskId = created.history.match(/ho_[0-9A-Z]{26}/g)?.findLast((id) => !turn.history.includes(id));
  assert.ok(taskId, `No task was created: ${created.history.slice(-2000)}`);
  const earlier = rig.hookWaits();
  created.reply({ text: 'Handed off.' });
  await rig.hookIsWaiting(earlier, ended);
  await atRest?.();

  const chatgpt = await connectClient(new URL(await rig.connectorUrl()), 'auto');
  assert.equal((await call(chatgpt, 'handoff_get_task', { taskId })).prompt, prompt);
  await call(chatgpt, 'handoff_submit_result', { taskId, result: answer });
  await chatgpt.close();

  const resumed = await nextTurn();
  assert.ok(resumed.history.includes(prompt), 'The conversation is the same.');
  assert.ok(count(resumed.history, `${taskId} completed`) > 0, `Not resumed: ${resumed.history.slice(-2000)}`);
  assert.ok(!resumed.request.includes(answer), "A hook never carries ChatGPT's words.");
  resumed.reply({ tool: 'handoff_get_result', input: { taskId } });

  const answered = await nextTurn();
  assert.equal(count(answered.history, answer), 1, answered.history.slice(-2000));
  return answered;
}

/**
 * With nothing pending, the hook lets the CLI end.
 * @param {Session} session
 * @param {Turn} turn
 */
async function conclude(session, turn) {
  turn.reply({ text: 'Both answers are in.' });
  const resumedAgain = session.nextTurn().then(
    ({ history }) => assert.fail(`Resumed for nothing: ${history.slice(-2000)}`),
    () => session.finish(),
  );
  const { code, output } = await resumedAgain;
  assert.equal(code, 0, output);
  assert.match(output, /Both answers are in/);
  const tasks = JSON.parse(await session.rig.handoff('list', '--all', '--json'));
  const outcome = ['COMPLETED', true, session.rig.workspace];
  assert.deepEqual(
    tasks.map((/** @type {any} */ task) => [task.status, task.fetched, task.workspace.root]),
    [outcome, outcome],
  );
}

describe('two handoffs in one conversation', { concurrency: 2 }, () => {
  for (const cli of [gemini, copilot, claude, codex]) {
    test(cli.name, { timeout: PATIENCE }, async (context) => {
      const session = await startSession(cli, context);
      session.child.stdin.end();
      const first = await handOff(session, await session.nextTurn());
      await conclude(session, await handOff(session, first));
    });
  }

  test('Claude Code, woken when idle', { timeout: PATIENCE }, async (context) => {
    // Streamed input keeps the session open between turns, as the terminal does.
    const streaming = ['--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'];
    const args = [...claude.args.filter((word) => word !== 'go'), ...streaming];
    const session = await startSession({ ...claude, args }, context);
    const lines = on(createInterface(session.child.stdout), 'line', { signal: session.ended });
    const turnIsOver = async () => {
      while (JSON.parse((await lines.next()).value[0]).type !== 'result');
    };
    session.child.stdin.write(`${JSON.stringify({ type: 'user', message: { role: 'user', content: 'go' } })}\n`);
    const first = await handOff(session, await session.nextTurn(), turnIsOver);
    const second = await handOff(session, first, turnIsOver);
    session.child.stdin.end();
    await conclude(session, second);
  });
});
