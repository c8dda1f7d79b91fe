#!/usr/bin/env node
// A synthetic tunnel-client. See world.js.

import { writeFileSync } from 'node:fs';
import { args, env, exit, flag, followNetwork, serveEdge, servePages, stderr, stdout, world } from './world.js';

/**
 * @param {string} level
 * @param {string} msg
 * @param {object} [fields]
 */
const log = (level, msg, fields) =>
  stdout.write(`${JSON.stringify({ time: new Date().toISOString(), level, msg, ...fields })}\n`);

const key = env.CONTROL_PLANE_API_KEY ?? env.OPENAI_API_KEY;
const id = flag('--control-plane.tunnel-id') ?? env.CONTROL_PLANE_TUNNEL_ID;
const refusal =
  (args[0] !== 'run' && 'unknown command') ||
  (!key && 'control plane API key is required') ||
  (!/^tunnel_[0-9a-f]{32}$/.test(id) && 'invalid tunnel ID');
if (refusal) {
  stderr.write(`${refusal}\n`);
  exit(1);
}

const url = flag('--mcp.server-url');
const [, header, variable] = /^(.+): env:(.+)$/.exec(flag('--mcp.extra-headers'));
const extra = { [header.toLowerCase()]: env[variable] };

let readiness = [503, 'mcp startup probe pending'];
let [lastPoll, polling, failed] = [0, false, false];
const port = await servePages(flag('--health.listen-addr'), {
  '/healthz': () => [200, 'live'],
  '/readyz': () => readiness,
  '/metrics': () => [200, `commands_poll_last_successful_timestamp_seconds{scope="poll"} ${lastPoll}\n`],
});
writeFileSync(flag('--health.url-file'), `http://127.0.0.1:${port}`);

const oauth = await fetch(new URL('/.well-known/oauth-protected-resource/mcp', url));
const probe = await fetch(url, {
  method: 'POST',
  headers: { ...extra, accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
  body: JSON.stringify({
    jsonrpc: '2.0',
    id: 1,
    method: 'initialize',
    params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'tunnel-client', version: '0' } },
  }),
});
if (oauth.status !== 404) readiness = [503, `oauth discovery failed: ${oauth.status}`];
else readiness = probe.ok ? [200, 'ready'] : [503, `mcp probe failed: ${probe.status}`];

// What ChatGPT sends wins over the extra headers.
await serveEdge((_, headers) => (polling ? { url, headers: { ...extra, ...headers } } : 502));
log('INFO', '🟢 tunnel-client started', { tunnel_id: id });
followNetwork((online) => {
  polling = online && key === world.key;
  if (polling) {
    lastPoll = Math.floor(Date.now() / 1000);
    if (failed) log('INFO', 'poller recovered; polling operational');
  } else {
    const error = online ? `unexpected status 401: Incorrect API key provided: ${key}` : 'dial tcp: no such host';
    log('WARN', 'poll failed; backing off', { error });
  }
  failed = !polling;
});
