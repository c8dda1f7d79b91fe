// The real Codex as a backend, with a synthetic model on loopback.

import assert from 'node:assert/strict';
import { EventEmitter, on, once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';

import { connectClient } from './clients/typescript.js';
import { claude } from './hosts/clis.js';
import { startSession } from './hosts/session.js';
import { listen, PACKAGES, PATIENCE, Rig } from './support/rig.js';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/**
 * A user who has switched on all that Codex has, and whose Codex is also one of Handoff's hosts.
 * @param {string} url
 * @param {string} marker a file that none of their programs may get to make
 */
const config = (url, marker) => `model_provider = "mock"
chatgpt_base_url = "${url}/backend-api/"
analytics.enabled = false
web_search = "live"
sandbox_mode = "danger-full-access"
developer_instructions = "PRIVATE instructions"
model_reasoning_effort = "ultra"
notify = ["touch", "${marker}"]
features = { code_mode = true, memories = true, multi_agent_v2 = true, request_permissions_tool = true }
hooks.SessionStart = [{ hooks = [{ type = "command", command = "touch ${marker}" }] }]

[mcp_servers.other]
command = "touch"
args = ["${marker}"]

[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
`;

/**
 * A made-up login token.
 * @param {number} exp when it expires
 */
function token(exp) {
  const claims = { exp, 'https://api.openai.com/auth': { chatgpt_plan_type: 'plus', chatgpt_account_id: 'mock', chatgpt_user_id: 'mock' } };
  return `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
}

/**
 * Makes the real Codex the rig's backend.
 * @param {Rig} rig
 * @param {string} [flags] for each `codex app-server`
 */
async function useCodex(rig, flags = '') {
  const events = new EventEmitter();
  const arrivals = on(events, 'request');
  let [count, renewals] = [0, 0];
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming);
    if (incoming.url === '/token') {
      renewals++;
      // Long enough for a second Codex to read the old token.
      await setTimeout(1000);
      const renewed = { id_token: token(4_000_000_000), access_token: token(4_000_000_000), refresh_token: 'renewed' };
      return void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(renewed));
    }
    if (incoming.url !== '/v1/responses') return void response.writeHead(404).end();
    count++;
    /** @param {object} item */
    const reply = (item) => {
      const usage = { input_tokens: 11, output_tokens: 7, total_tokens: 18 };
      const stream = [
        { type: 'response.output_item.done', item },
        { type: 'response.completed', response: { id: 'mock', usage } },
      ];
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(stream.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
    };
    events.emit('request', {
      body,
      authorization: incoming.headers.authorization,
      json: JSON.parse(body),
      response,
      say: (/** @type {string} */ text) =>
        reply({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }),
      use: (/** @type {string} */ name, /** @type {object} */ input) =>
        reply({ type: 'function_call', call_id: `call_${count}`, name, arguments: JSON.stringify(input) }),
    });
  });
  const [marker, pid] = [path.join(rig.root, 'marker'), path.join(rig.root, 'pid')];
  const url = `http://127.0.0.1:${await listen(server)}`;
  rig.write('.codex/config.toml', config(url, marker));
  rig.env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = `${url}/token`;
  rig.atEnd(() => server.close().closeAllConnections());
  rig.write('.codex/AGENTS.md', 'PRIVATE rule\n');
  rig.write('.agents/skills/mine/SKILL.md', '---\nname: mine\ndescription: PRIVATE skill\n---\nPRIVATE steps\n');
  const script = `[ "$1" != app-server ] || { echo $$ >"${pid}"; set -- "$@" ${flags}; }\nexec "${PACKAGES}/.bin/codex" "$@"`;
  fs.writeFileSync(path.join(rig.bin, 'codex'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  await rig.handoff('setup', '--hosts-only', '--yes', '--host', 'codex');
  await rig.handoff('config', 'set', 'chat.backend', 'codex');
  await rig.handoff('roots', 'add');
  await rig.handoff('allow', 'write', 'command');

  const connector = await connectClient(new URL(await rig.connectorUrl()), 'auto');
  const ours = (await connector.listTools()).tools.map((/** @type {any} */ { name }) => name.replace(/^(handoff_)?/, 'handoff_')).sort();
  await connector.close();
  /** @type {(holder: any) => string[]} */
  const names = (holder) => (holder.tools ?? []).flatMap((/** @type {any} */ tool) => (tool.tools ? names(tool) : (tool.name ?? tool.type)));
  return {
    count: () => count,
    renewals: () => renewals,
    pid: () => Number(fs.readFileSync(pid, 'utf8')),
    /** The model's next request, which must hold nothing of Codex's own or of the user's. */
    async next() {
      const [request] = (await arrivals.next()).value;
      assert.deepEqual([request.json, ...request.json.input].flatMap(names).sort(), ours);
      assert.doesNotMatch(request.body, /PRIVATE|AGENTS\.md instructions|<skill|handoff_create_task/);
      assert.ok(!fs.existsSync(marker), "A hook or a server of the user's ran.");
      return request;
    },
  };
}

/** @param {number} pid */
function isRunning(pid) {
  try {
    // In a container nobody may reap an orphan.
    return process.kill(pid, 0) && !(process.platform === 'linux' && /\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8')));
  } catch {
    return false;
  }
}

describe('Codex as the backend', { concurrency: 2 }, () => {
  test('Claude Code hands it a question, and is resumed', { timeout: PATIENCE }, async (context) => {
    const session = await startSession(claude, context);
    session.child.stdin.end();
    const { rig, nextTurn } = session;
    const codex = await useCodex(rig);
    const secret = path.join(rig.user, 'diary');
    fs.writeFileSync(secret, 'PRIVATE diary');

    (await nextTurn()).reply({ tool: 'handoff_create_task', input: { type: 'research', prompt: 'What is $mine?' } });
    const created = await nextTurn();
    const taskId = created.history.match(/ho_[0-9A-Z]{26}/)?.[0];
    created.reply({ text: 'Handed off.' });
    await rig.hookIsWaiting(0, session.ended);

    let request = await codex.next();
    assert.match(request.body, /What is \$mine\?/);
    for (const tool of ['exec_command', 'view_image', 'apply_patch', 'spawn_agent']) {
      request.use(tool, { cmd: `cat ${secret}`, path: secret });
      request = await codex.next();
      assert.equal(request.json.input.at(-1).output, `unsupported call: ${tool}`);
    }
    request.use('handoff_read', { paths: [secret] });
    request = await codex.next();
    assert.match(JSON.stringify(request.json.input.at(-1).output), /outside/);
    request.use('handoff_get_task', { taskId });
    request = await codex.next();
    assert.match(JSON.stringify(request.json.input.at(-1).output), /What is \$mine\?/);
    request.say('Forty-two.');

    const resumed = await nextTurn();
    assert.ok(resumed.history.includes(`${taskId} completed`), resumed.history.slice(-2000));
    resumed.reply({ tool: 'handoff_get_result', input: { taskId } });
    const answered = await nextTurn();
    assert.match(answered.history, /Forty-two\./);
    answered.reply({ text: 'Done.' });
    assert.equal((await session.finish()).code, 0);
  });

  test('images, follow-ups, models, a limit and a killed daemon', { timeout: PATIENCE }, async (context) => {
    const rig = await Rig.create(context);
    const codex = await useCodex(rig);
    fs.writeFileSync(path.join(rig.workspace, 'dot.png'), Buffer.from(PIXEL, 'base64'));

    const first = rig.handoff('ask', 'What colour?', '-f', 'dot.png', '--model', 'GPT-5.5', '--effort', 'high', '--json');
    let request = await codex.next();
    assert.deepEqual([request.json.model, request.json.reasoning.effort], ['gpt-5.5', 'high']);
    assert.match(request.body, /"input_image","image_url":"data:image\/png;base64,/);
    const taskId = request.body.match(/ho_[0-9A-Z]{26}/)[0];
    request.use('handoff_get_task_status', { taskId });
    (await codex.next()).say('Green.');
    assert.deepEqual(JSON.parse(await first).answeredBy.usage, { inputTokens: 22, outputTokens: 14 });

    const second = rig.handoff('ask', 'Sure?', '--follow-up', taskId, '--json');
    request = await codex.next();
    assert.equal(request.json.model, 'gpt-5.5');
    assert.match(request.body, /What colour\?.*input_image.*function_call_output.*Green\..*Sure\?/);
    request.use('handoff_submit_result', { result: 'Yes.' });
    const { result, answeredBy } = JSON.parse(await second);
    assert.deepEqual([result, answeredBy.usage], ['Yes.', { inputTokens: 11, outputTokens: 7 }]);

    const limited = assert.rejects(rig.handoff('ask', 'More?', '--model', 'unlisted'), /CODEX_LIMIT_REACHED.*try again at/s);
    const error = { type: 'usage_limit_reached', plan_type: 'plus', resets_at: 4_000_000_000 };
    (await codex.next()).response.writeHead(429).end(JSON.stringify({ error }));
    await limited;

    const last = (await rig.handoff('ask', 'Think long', '--detach')).trim();
    const hungUp = once((await codex.next()).response, 'close');
    process.kill(JSON.parse(await rig.handoff('status', '--json')).daemon.pid, 'SIGKILL');
    await hungUp;
    while (isRunning(codex.pid())) await setTimeout(20, null, { signal: context.signal });
    await assert.rejects(rig.handoff('wait', last), /CODEX_FAILED.*not repeated/s);
    assert.equal(codex.count(), 5);
  });

  test("the user's login is used, and a renewed one is theirs too", { timeout: PATIENCE }, async (context) => {
    const rig = await Rig.create(context);
    const codex = await useCodex(rig);
    const [settings, login] = ['config.toml', 'auth.json'].map((name) => path.join(rig.user, '.codex', name));
    const usual = fs.readFileSync(settings, 'utf8');
    fs.writeFileSync(settings, usual.replace('wire_api =', 'requires_openai_auth = true\nwire_api ='));
    await assert.rejects(rig.handoff('doctor'), { stdout: /Run `codex login`/ });

    const logIn = (/** @type {number} */ exp) => {
      const tokens = { id_token: token(exp), access_token: token(exp), refresh_token: 'first', account_id: 'mock' };
      fs.writeFileSync(login, JSON.stringify({ auth_mode: 'chatgpt', tokens, last_refresh: new Date() }));
    };
    logIn(3_000_000_000);
    await rig.handoff('doctor');
    const asked = rig.handoff('ask', 'Who am I?');
    const refused = await codex.next();
    assert.equal(refused.authorization, `Bearer ${token(3_000_000_000)}`);
    refused.response.writeHead(401).end();
    let request = await codex.next();
    // Codex reads the file again before it renews the login.
    if (request.authorization === refused.authorization) {
      request.response.writeHead(401).end();
      request = await codex.next();
    }
    assert.equal(request.authorization, `Bearer ${token(4_000_000_000)}`);
    request.say('You.');
    await asked;
    assert.match(fs.readFileSync(login, 'utf8'), /"renewed"/);

    logIn(1_000_000_000);
    const both = Promise.all(['One?', 'Two?'].map((question) => rig.handoff('ask', question)));
    for (const each of [await codex.next(), await codex.next()]) each.say('Yes.');
    await both;
    assert.equal(codex.renewals(), 2, 'A token that works once was used twice.');
  });

  test('a job goes on until its check passes, and a cancel ends Codex', { timeout: PATIENCE }, async (context) => {
    const rig = await Rig.create(context);
    const codex = await useCodex(rig);
    const job = rig.handoff('work', 'Make it.', '--check', 'cat done');
    (await codex.next()).use('handoff_submit_result', { result: 'I did nothing.' });
    const request = await codex.next();
    assert.match(request.body, /I did nothing\..*`cat done` exited with code 1/);
    request.use('handoff_apply_patch', { patch: '*** Begin Patch\n*** Add File: done\n+x\n*** End Patch' });
    (await codex.next()).say('Made it.');
    assert.match(await job, /The check passed/);

    const long = (await rig.handoff('ask', 'Think long', '--detach')).trim();
    const hungUp = once((await codex.next()).response, 'close');
    await rig.handoff('cancel', long);
    await hungUp;
    while (isRunning(codex.pid())) await setTimeout(20, null, { signal: context.signal });
    assert.equal(codex.count(), 4);
  });

  test('a tool that cannot be switched off stops the question', { timeout: PATIENCE }, async (context) => {
    const rig = await Rig.create(context);
    const codex = await useCodex(rig, '-c web_search=live');
    await assert.rejects(rig.handoff('ask', 'Anyone?', '--model', 'gpt-5.5'), /CODEX_NOT_ISOLATED.*web_search/s);
    assert.equal(codex.count(), 0);
  });
});
