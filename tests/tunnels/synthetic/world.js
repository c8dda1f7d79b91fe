// What the synthetic tunnel programs share. They are model-written from the vendors' documented
// flags, log lines and health pages, and reach nothing but loopback.
//
// Each is run through a link, and the folder of that link is its world:
//   world.json   the key that the vendor accepts, and the ports of its edge and of the route
//   runs.jsonl   written here: one line for each start
//   offline      while this file exists, there is no network
//   slow         the first connection is not made yet
//   no-udp       UDP is blocked
//   stubborn     the program takes its whole grace period to end

import { appendFileSync, existsSync, readFileSync, watch } from 'node:fs';
import { createServer, request } from 'node:http';
import { dirname, join } from 'node:path';
import process from 'node:process';

const folder = dirname(process.argv[1]);
export const args = process.argv.slice(2);
export const { env, exit, pid, stderr, stdout } = process;

/** @type {{ key: string, edgePort: number, routedPort: number }} */
export const world = JSON.parse(readFileSync(join(folder, 'world.json'), 'utf8'));

/** @param {string} name */
export const holds = (name) => existsSync(join(folder, name));

if (holds('stubborn')) process.on('SIGTERM', () => setTimeout(exit, 600_000));
// Losing its reader must not end it: that would hide an orphan.
for (const pipe of [stdout, stderr]) pipe.on('error', () => {});
appendFileSync(join(folder, 'runs.jsonl'), `${JSON.stringify({ pid, args, env })}\n`);

/**
 * @param {string} name
 * @returns {string | undefined}
 */
export const flag = (name) => (args.includes(name) ? args[args.indexOf(name) + 1] : undefined);

/**
 * Calls `change` now, and whenever the network comes or goes.
 * @param {(online: boolean) => void} change
 */
export function followNetwork(change) {
  /** @type {boolean | undefined} */
  let online;
  const look = () => {
    const now = !holds('offline');
    if (now !== online && !holds('slow')) change((online = now));
  };
  watch(folder, look);
  look();
}

/**
 * @param {number} port
 * @param {import('node:http').RequestListener} handle
 * @returns {Promise<number>} The port that it got.
 */
function listen(port, handle) {
  const server = createServer(handle);
  return new Promise((resolve) => {
    server.listen(port, '127.0.0.1', () => resolve(server.address().port));
  });
}

/**
 * @param {string} address Such as `127.0.0.1:0`.
 * @param {Record<string, () => [number, string]>} pages
 */
export function servePages(address, pages) {
  return listen(Number(address.split(':')[1]), (asked, reply) => {
    const [status, text] = pages[asked.url]?.() ?? [404, 'not found'];
    reply.writeHead(status).end(text);
  });
}

/**
 * Stands in for the vendor's side of the tunnel.
 * @param {(path: string, headers: object) => number | { url: string, headers: object }} route
 *   Where a request goes, or the status that the edge itself answers with.
 */
export function serveEdge(route) {
  return listen(world.edgePort, (asked, reply) => {
    const to = route(asked.url, asked.headers);
    if (typeof to === 'number') return void reply.writeHead(to).end('the edge answers');
    const onward = request(to.url, { method: asked.method, headers: to.headers, agent: false });
    onward.on('response', (answer) => answer.pipe(reply.writeHead(answer.statusCode, answer.headers)));
    onward.on('error', () => reply.destroy());
    asked.pipe(onward);
  });
}
