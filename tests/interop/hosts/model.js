// A synthetic model on loopback. It thinks nothing: the test reads each request and dictates the reply.

import { EventEmitter, on } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

import { listen } from '../support/rig.js';

/**
 * @typedef {{ text: string } | { tool: string, input: object }} Move a tool goes by its bare name
 *
 * @typedef {object} Api
 * @property {RegExp} path
 * @property {(request: any) => unknown} history the conversation, without instructions and tools
 * @property {(move: Move, request: any, id: string) => string} stream
 *
 * @typedef {object} Turn
 * @property {string} history as JSON
 * @property {string} request the whole of it
 * @property {(move: Move) => void} reply
 */

/**
 * @param {Api} api
 * @param {Pick<import('../support/rig.js').Rig, 'atEnd'>} rig
 * @param {AbortSignal} signal ends a wait for the next turn
 */
export async function startModel(api, rig, signal) {
  const events = new EventEmitter();
  const turns = on(events, 'turn', { signal });
  let replies = 0;

  const server = createServer(async (incoming, response) => {
    const body = await text(incoming).catch(() => '');
    if (!body || !api.path.test(incoming.url ?? '')) {
      response.writeHead(404).end();
      return;
    }
    const request = JSON.parse(body);
    /** @param {Move} move */
    const reply = (move) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(api.stream(move, request, `mock_${++replies}`));
    };
    // A request with no tools is the host's own errand, such as naming the session.
    if (!request.tools?.length) reply({ text: 'A session' });
    else events.emit('turn', { history: JSON.stringify(api.history(request)), request: body, reply });
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  rig.atEnd(() => server.close().closeAllConnections());

  /** @returns {Promise<Turn>} */
  const nextTurn = async () => (await turns.next()).value[0];
  return { url, nextTurn };
}
