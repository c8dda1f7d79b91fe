// The real coding agents hand off, stop, are resumed by our hook and fetch the answer.

import assert from 'node:assert/strict';
import { on } from 'node:events';
import { createInterface } from 'node:readline';
import { describe, test } from 'node:test';

import { claude, codex, copilot, gemini, opencode, pi } from './hosts/clis.js';
import { conclude, handOff } from './hosts/conversation.js';
import { startSession } from './hosts/session.js';
import { PATIENCE } from './support/rig.js';

const RULE = /## Asking ChatGPT/;

/**
 * Returns a function that waits for the CLI's next line of JSON with the given type.
 * @param {import('./hosts/session.js').Session} session
 * @param {string} type
 */
function listenFor({ child, ended }, type) {
  const lines = on(createInterface(child.stdout), 'line', { signal: ended });
  return async () => {
    while (JSON.parse((await lines.next()).value[0]).type !== type);
  };
}

describe('two handoffs in one conversation', { concurrency: 2 }, () => {
  for (const cli of [gemini, copilot, claude, codex, pi]) {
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
    const turnIsOver = listenFor(session, 'result');
    session.child.stdin.write(`${JSON.stringify({ type: 'user', message: { role: 'user', content: 'go' } })}\n`);
    const first = await handOff(session, await session.nextTurn(), turnIsOver);
    const second = await handOff(session, first, turnIsOver);
    session.child.stdin.end();
    await conclude(session, second);
  });

  test('Pi, woken when idle', { timeout: PATIENCE }, async (context) => {
    const session = await startSession({ ...pi, args: ['--model', 'mock/mock', '--mode', 'rpc'] }, context);
    const turnIsOver = listenFor(session, 'agent_settled');
    session.child.stdin.write(`${JSON.stringify({ type: 'prompt', message: 'go' })}\n`);
    const opening = await session.nextTurn();
    assert.match(opening.request, RULE);
    const second = await handOff(session, await handOff(session, opening, turnIsOver), turnIsOver);
    await Promise.all([conclude(session, second), turnIsOver().then(() => session.child.stdin.end())]);
  });

  test('OpenCode, woken when idle as the agent that it was', { timeout: PATIENCE }, async (context) => {
    const session = await startSession(opencode, context);
    const lines = on(createInterface(session.child.stdout), 'line', { signal: session.ended });
    let url;
    while (!(url = (await lines.next()).value[0].match(/http:\S+/)?.[0]));
    /** @type {(route: string, body: object) => Promise<Response>} */
    const post = (route, body) =>
      fetch(`${url}${route}`, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });
    const { id } = /** @type {{ id: string }} */ (await (await post('/session', {})).json());
    await post(`/session/${id}/prompt_async`, { agent: 'careful', parts: [{ type: 'text', text: 'go' }] });

    const opening = await session.nextTurn();
    assert.match(opening.request, RULE);
    const second = await handOff(session, await handOff(session, opening));
    assert.match(second.request, /You are the careful agent/);
    session.expectToBeKilled();
  });
});
