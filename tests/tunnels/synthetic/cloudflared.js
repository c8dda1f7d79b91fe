#!/usr/bin/env node
// A synthetic cloudflared. See world.js.

import { existsSync, readFileSync } from 'node:fs';
import { args, env, exit, flag, followNetwork, holds, pid, serveEdge, servePages, stderr, world } from './world.js';

/**
 * @param {string} level
 * @param {string} message
 */
const log = (level, message) => stderr.write(`${new Date().toISOString()} ${level} ${message}\n`);

const named = args.at(-1) === 'run';
const config = flag('--config') ?? `${env.HOME}/.cloudflared/config.yml`;
const hasOwnRules = existsSync(config) && readFileSync(config, 'utf8').includes('ingress:');
const hostname = named ? 'named.example' : `synthetic-words-${pid}.trycloudflare.com`;
const target = named ? `http://127.0.0.1:${world.routedPort}` : flag('--url');

if (named && env.TUNNEL_TOKEN !== world.key) {
  stderr.write("Provided Tunnel token is not valid.\nSee 'cloudflared tunnel run --help'.\n");
  exit(255);
}
if (!named) {
  log('INF', 'Thank you for trying Cloudflare Tunnel. See https://www.cloudflare.com/website-terms/');
  log('INF', 'Requesting new quick Tunnel on trycloudflare.com...');
  if (holds('offline')) {
    stderr.write('failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": no such host\n');
    exit(1);
  }
  for (const line of ['+------+', `|  https://${hostname}  |`, '+------+']) log('INF', line);
}

let connected = false;
const port = await servePages(flag('--metrics'), {
  '/quicktunnel': () => [200, JSON.stringify({ hostname: named ? '' : hostname })],
  '/ready': () => {
    const status = connected ? 200 : 503;
    return [status, JSON.stringify({ status, readyConnections: Number(connected), connectorId: 'synthetic' })];
  },
});
log('INF', `Starting metrics server on 127.0.0.1:${port}/metrics`);

await serveEdge((path, headers) => {
  if (!connected) {
    log('ERR', `Request failed error="context canceled" dest=https://${hostname}${path}`);
    return 530;
  }
  return hasOwnRules ? 404 : { url: target + path, headers: { ...headers, host: hostname } };
});
followNetwork((online) => {
  connected = online && (!holds('no-udp') || flag('--protocol') === 'http2');
  if (connected) log('INF', 'Registered tunnel connection connIndex=0 location=syn01');
  else if (online) log('ERR', 'Failed to dial a quic connection error="timeout: no recent network activity"');
  else log('WRN', 'Connection terminated error="network is unreachable" connIndex=0');
});
