// Each official MCP client plays both sides of a handoff: the coding agent on stdio, ChatGPT on the connector.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { call, connectClient, connectSdk } from './clients/typescript.js';
import { HANDOFF, PATIENCE, Rig, run } from './support/rig.js';

/**
 * @typedef {import('./clients/typescript.js').Server} Server
 * @typedef {import('./clients/typescript.js').Connection} Connection
 * @typedef {{ server: Server, url: string, prompt: string, file: string, answer: string }} Job
 */

const AWKWARD = '👩‍👩‍👧 שלום "quoted" \\n `code` <b>\t日本語\n';
const CONTENT = `// ${AWKWARD}fn main() {}\n`;
const PROMPT = `Why ${AWKWARD}this?`;
// Several pages.
const ANSWER = `${AWKWARD.repeat(500)}Because.`;

/**
 * @param {(server: Server) => Promise<Connection>} connect
 * @param {Job} job
 * @param {Rig} rig
 */
async function inTypeScript(connect, { server, url, prompt, file, answer }, rig) {
  /** @type {(server: Server, tool: string) => Promise<Connection>} */
  const open = async (server, tool) => {
    const connection = await connect(server);
    rig.atEnd(() => connection.close());
    assert.ok((await connection.listTools()).tools.some(({ name }) => name === tool));
    return connection;
  };
  const ide = await open(server, 'handoff_create_task');
  const chatgpt = await open(new URL(url), 'handoff_submit_result');

  const { taskId } = await call(ide, 'handoff_create_task', { type: 'research', prompt, files: [file] });
  const waiting = call(ide, 'handoff_get_result', { taskId, waitSeconds: 50 });

  const fetched = await call(chatgpt, 'handoff_get_task', { taskId });
  const read = await call(chatgpt, 'handoff_read_file', { taskId, fileId: fetched.files[0].fileId });
  await call(chatgpt, 'handoff_submit_result', { taskId, result: answer });

  const pages = [await waiting];
  while (pages.at(-1).nextPage) {
    pages.push(await call(ide, 'handoff_get_result', { taskId, page: pages.at(-1).nextPage }));
  }
  const unknown = await chatgpt.callTool({ name: 'handoff_get_task', arguments: { taskId: 'ho_UNKNOWN' } });

  return {
    prompt: fetched.prompt,
    content: read.content,
    answer: pages.map((page) => page.result).join(''),
    refusedUnknown: unknown.isError,
  };
}

/**
 * @param {'legacy' | 'auto'} mode
 * @param {Job} job
 * @param {Rig} rig
 */
async function inPython(mode, job, rig) {
  const script = path.join(import.meta.dirname, 'clients/handoff.py');
  const python = run('python3', [script], { env: { ...process.env, no_proxy: '127.0.0.1' } });
  rig.atEnd(() => python.child.kill());
  python.child.stdin?.end(JSON.stringify({ mode, ...job }));
  return JSON.parse((await python).stdout);
}

/** @type {Record<string, (job: Job, rig: Rig) => Promise<object>>} */
const CLIENTS = {
  '@modelcontextprotocol/sdk, initialize': (job, rig) => inTypeScript(connectSdk, job, rig),
  '@modelcontextprotocol/client, initialize': (job, rig) =>
    inTypeScript((server) => connectClient(server, 'legacy'), job, rig),
  '@modelcontextprotocol/client, server/discover': (job, rig) =>
    inTypeScript((server) => connectClient(server, 'auto'), job, rig),
  'Python mcp, initialize': (job, rig) => inPython('legacy', job, rig),
  'Python mcp, server/discover': (job, rig) => inPython('auto', job, rig),
};

for (const [name, handOff] of Object.entries(CLIENTS)) {
  test(name, { timeout: PATIENCE }, async (context) => {
    const rig = await Rig.create(context);
    fs.writeFileSync(path.join(rig.workspace, 'main.rs'), CONTENT);
    const server = { command: HANDOFF, args: ['--home', rig.home, 'mcp'], env: rig.env, cwd: rig.workspace };
    const job = { server, url: await rig.connectorUrl(), prompt: PROMPT, file: 'main.rs', answer: ANSWER };
    const received = await handOff(job, rig);
    assert.deepEqual(received, { prompt: PROMPT, content: CONTENT, answer: ANSWER, refusedUnknown: true });
  });
}
