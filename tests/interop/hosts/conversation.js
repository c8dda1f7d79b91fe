// Plays the agent's model and ChatGPT through a conversation with a real CLI.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';

import { call, connectClient } from '../clients/typescript.js';

/**
 * @typedef {import('./model.js').Turn} Turn
 * @typedef {import('./session.js').Session} Session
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
export async function handOff({ rig, nextTurn, ended }, turn, atRest) {
  const [prompt, answer] = [`Question ${randomUUID()}`, `Answer ${randomUUID()}`];
  turn.reply({ tool: 'handoff_create_task', input: { type: 'research', prompt } });

  const created = await nextTurn();
  const taskId = created.history.match(/ho_[0-9A-Z]{26}/g)?.findLast((id) => !turn.history.includes(id));
  assert.ok(taskId, `No task was created: ${created.history.slice(-2000)}`);
  assert.equal(count(created.request, `resume this conversation when ${taskId}`), 1, created.request.slice(-2000));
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
  assert.equal(count(resumed.history, `${taskId} completed`), 1, `Not resumed once: ${resumed.history.slice(-2000)}`);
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
 * @param {number} handoffs how many the conversation has made
 */
export async function conclude(session, turn, handoffs = 2) {
  turn.reply({ text: 'The answers are in.' });
  const resumedAgain = session.nextTurn().then(
    ({ history }) => assert.fail(`Resumed for nothing: ${history.slice(-2000)}`),
    () => session.finish(),
  );
  const { code, output } = await resumedAgain;
  assert.equal(code, 0, output);
  assert.match(output, /The answers are in/);
  const tasks = JSON.parse(await session.rig.handoff('list', '--all', '--json'));
  const outcome = ['COMPLETED', true, session.rig.workspace];
  assert.deepEqual(
    tasks.map((/** @type {any} */ task) => [task.status, task.fetched, task.workspace.root]),
    Array(handoffs).fill(outcome),
  );
}
