// A synthetic Codex CLI, written from recordings of Codex 0.177 on loopback. It has the real one's
// messages and its reasons to offer a tool. Its model is the synthetic API of api.rs.
//
// codex.json, in the folder that STAND_IN names: { api, version, newTool }. Each server adds its
// process id to `pids` there.

import fs from 'node:fs';
import path from 'node:path';
import process from 'node:process';
import { createInterface } from 'node:readline';

const folder = process.env.STAND_IN;
const own = JSON.parse(fs.readFileSync(path.join(folder, 'codex.json'), 'utf8'));
const inHome = (name) => path.join(process.env.CODEX_HOME, name);
const textOf = (file) => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '');
const write = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);

const MODELS = [
  { slug: 'gpt-6.3-astra', visibility: 'list', input_modalities: ['text', 'image'], tool_mode: 'code_mode_only' },
  { slug: 'gpt-5.5', visibility: 'list', input_modalities: ['text', 'image'], apply_patch_tool_type: 'freeform' },
];
const TOOL_OF_FEATURE = { shell_tool: 'exec_command', view_image: 'view_image', goals: 'create_goal' };
const ERRORS = { 401: { httpConnectionFailed: { httpStatusCode: 401 } }, 404: 'modelNotFound', 429: 'usageLimitExceeded' };

const threads = [];
const awaited = new Map();

function toolsOf({ model, config, dynamicTools }) {
  const settings = textOf(inHome('config.toml'));
  const catalog = /^model_catalog_json = ["'](.*)["']/m.exec(settings)?.[1];
  const entry = (catalog ? JSON.parse(textOf(catalog)).models : MODELS).find(({ slug }) => slug === model);
  return [
    ...dynamicTools.map(({ name }) => name),
    ...Object.entries(TOOL_OF_FEATURE).map(([feature, tool]) => config.features?.[feature] !== false && tool),
    entry?.tool_mode && 'exec',
    entry?.apply_patch_tool_type && 'apply_patch',
    !settings.includes('web_search = "disabled"') && 'web_search',
    settings.includes('mcp_servers') && 'mcp__other',
    own.newTool,
  ].filter(Boolean);
}

const words = (parts) => parts.map((part) => part.text ?? `[${part.url ?? part.image_url ?? part.imageUrl}]`).join('\n');

/** One reply of the synthetic API. */
async function sample(thread, effort) {
  const { model, messages } = thread;
  const body = JSON.stringify({ model, messages, effort, tools: toolsOf(thread) });
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(`${own.api}/chat/completions`, { method: 'POST', headers, body });
  if (!response.ok) {
    const { message } = (await response.json()).error;
    return { error: { message, codexErrorInfo: ERRORS[response.status] ?? 'internalServerError' } };
  }
  const events = [...(await response.text()).matchAll(/^data: (\{.*)$/gm)].map((match) => JSON.parse(match[1]));
  const deltas = events.flatMap(({ choices }) => choices.map(({ delta }) => delta));
  const calls = deltas.flatMap((delta) => delta.tool_calls ?? []).map((call) => call.function);
  return { text: deltas.map((delta) => delta.content ?? '').join(''), tool: calls[0]?.name, input: calls[1]?.arguments };
}

/** Returns the turn's error, if it has one. */
async function converse(thread, { effort }, notify) {
  const provider = thread.config[`model_providers.${thread.modelProvider}`];
  if (provider) {
    const tools = toolsOf(thread).map((name) => ({ type: 'function', name }));
    const input = [{ type: 'additional_tools', tools: [{ type: 'namespace', name: 'functions', tools }] }];
    await fetch(`${provider.base_url}/responses`, { method: 'POST', body: JSON.stringify({ input }) });
    return { message: 'unexpected status 400', codexErrorInfo: 'other' };
  }
  for (let round = 1; ; round++) {
    const { error, text, tool, input } = await sample(thread, effort);
    if (error) return error;
    if (text) notify('item/completed', { item: { type: 'agentMessage', text, phase: null } });
    const count = () => thread.experimentalRawEvents && notify('rawResponse/completed', { usage: { inputTokens: 11, outputTokens: 7 } });
    if (!tool) count();
    else {
      const call = { callId: `call_${round}`, namespace: null, tool, arguments: JSON.parse(input) };
      notify('item/started', { item: { type: 'dynamicToolCall', ...call } });
      write({ id: round - 1, method: 'item/tool/call', params: { threadId: thread.id, ...call } });
      // A call can start before its response has ended.
      count();
      const result = await new Promise((resolve) => awaited.set(round - 1, resolve));
      thread.messages.push({ role: 'tool', content: words(result.contentItems) });
    }
    // The total comes only once the tool has answered.
    notify('thread/tokenUsage/updated', { tokenUsage: { total: { inputTokens: 11 * round, outputTokens: 7 * round } } });
    if (!tool) return null;
  }
}

const methods = {
  initialize: () => ({ codexHome: process.env.CODEX_HOME }),
  'account/read': () => ({
    account: fs.existsSync(inHome('auth.json')) ? { type: 'chatgpt', planType: 'plus' } : null,
    requiresOpenaiAuth: true,
  }),
  'experimentalFeature/list': () => ({
    data: Object.keys(TOOL_OF_FEATURE).map((name) => ({ name, stage: 'stable', enabled: true })),
    nextCursor: null,
  }),
  'skills/list': () => ({ data: [{ skills: [], errors: [] }] }),
  'thread/start'(params) {
    const usual = /^model = "(.*)"/m.exec(textOf(inHome('config.toml')))?.[1] ?? MODELS[0].slug;
    const thread = { modelProvider: 'openai', ...params, model: params.model ?? usual, messages: [] };
    const { id, model, modelProvider } = Object.assign(thread, { id: String(threads.push(thread) - 1) });
    return { thread: { id }, model, modelProvider, instructionSources: [inHome('AGENTS.md')].filter(fs.existsSync) };
  },
  'thread/inject_items'({ threadId, items }) {
    for (const { role, content, output } of items.filter(({ type }) => type !== 'function_call')) {
      threads[threadId].messages.push({ role: role ?? 'tool', content: words(content ?? output) });
    }
    return {};
  },
  'turn/start'(params) {
    const { threadId, input } = params;
    const thread = threads[threadId];
    const notify = (method, more) => write({ method, params: { threadId, ...more } });
    thread.messages.push({ role: 'user', content: words(input) });
    converse(thread, params, notify).then((error) => {
      const status = error ? 'failed' : 'completed';
      notify('turn/completed', { turn: { id: 'turn', status, error } });
    });
    return { turn: { id: 'turn', status: 'inProgress' } };
  },
};

const command = process.argv.slice(2).join(' ');
if (command === '--version') process.stdout.write(`codex-cli ${own.version}\n`);
else if (command === 'debug models') write({ models: MODELS });
else if (command !== 'app-server') process.exit(2);
else {
  fs.appendFileSync(path.join(folder, 'pids'), `${process.pid}\n`);
  for await (const line of createInterface(process.stdin)) {
    const { id, method, params, result } = JSON.parse(line);
    if (!method) awaited.get(id)(result);
    else if (id !== undefined) write({ id, result: methods[method](params) });
  }
  // The real one exits within 0.1 s of its stdin closing, also in the middle of a turn.
  process.exit(0);
}
