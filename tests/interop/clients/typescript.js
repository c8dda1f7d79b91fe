// The official TypeScript clients behind one small interface.

import assert from 'node:assert/strict';

import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as SdkClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as SdkStdio } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as SdkHttp } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

/**
 * @typedef {URL | { command: string, args: string[], env: Record<string, string>, cwd: string }} Server
 *
 * @typedef {object} Connection
 * @property {() => Promise<{ tools: { name: string }[] }>} listTools
 * @property {(call: { name: string, arguments: Record<string, unknown> }) => Promise<Record<string, any>>} callTool
 * @property {() => Promise<void>} close
 */

const IDENTITY = { name: 'interop', version: '1' };

/**
 * @param {Server} server
 * @returns {Promise<Connection>}
 */
export async function connectSdk(server) {
  const client = new SdkClient(IDENTITY);
  await client.connect(server instanceof URL ? new SdkHttp(server) : new SdkStdio(server));
  return client;
}

/**
 * @param {Server} server
 * @param {import('@modelcontextprotocol/client').VersionNegotiationMode} mode
 * @returns {Promise<Connection>}
 */
export async function connectClient(server, mode) {
  const client = new Client(IDENTITY, { versionNegotiation: { mode } });
  await client.connect(
    server instanceof URL ? new StreamableHTTPClientTransport(server) : new StdioClientTransport(server),
  );
  assert.equal(client.getProtocolEra(), mode === 'legacy' ? 'legacy' : 'modern');
  return client;
}

/**
 * Expects success, and gives the tool's JSON.
 * @param {Connection} connection
 * @param {string} name
 * @param {Record<string, unknown>} input
 */
export async function call(connection, name, input) {
  const { isError, content } = await connection.callTool({ name, arguments: input });
  assert.ok(!isError, content[0].text);
  return JSON.parse(content[0].text);
}
