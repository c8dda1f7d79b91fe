#!/usr/bin/env node
// A synthetic ngrok. See world.js.

import { args, env, exit, flag, followNetwork, serveEdge, stdout, world } from './world.js';

/** @param {object} entry */
function log(entry) {
  if (flag('--log') === 'stdout' && flag('--log-format') === 'json') stdout.write(`${JSON.stringify(entry)}\n`);
}

const token = env.NGROK_AUTHTOKEN;
if (token !== world.key) {
  const err = token
    ? `authentication failed: The authtoken you specified is invalid.\nYour authtoken: ${token}\r\n\r\nERR_NGROK_107\r\n`
    : 'authentication failed: Usage of ngrok requires a verified account and authtoken.\r\n\r\nERR_NGROK_4018\r\n';
  log({ lvl: 'eror', msg: 'failed to reconnect session', obj: 'tunnels.session', err });
  exit(1);
}

const addr = `http://${args[1]}`;
const url = flag('--url') ?? 'https://synthetic.ngrok-free.app';
let [connected, started] = [false, false];
await serveEdge((path, headers) =>
  connected ? { url: addr + path, headers: { ...headers, host: new URL(url).host } } : 404,
);
followNetwork((online) => {
  connected = online;
  if (!online) return log({ lvl: 'eror', msg: 'failed to reconnect session', err: 'failed to dial ngrok server' });
  log({ lvl: 'info', msg: 'client session established', obj: 'tunnels.session' });
  if (!started) log({ lvl: 'info', msg: 'started tunnel', obj: 'tunnels', name: 'command_line', addr, url });
  started = true;
  log({ lvl: 'eror', msg: 'session check', err: '<nil>' });
});
