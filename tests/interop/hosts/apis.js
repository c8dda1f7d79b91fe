// The least of each vendor's streaming API that its CLI accepts. Synthetic.

import assert from 'node:assert/strict';

/** @typedef {import('./model.js').Api} Api */

/** @param {object} event */
const data = (event) => `data: ${JSON.stringify(event)}\n\n`;

/** @param {({ type: string } & Record<string, unknown>)[]} events */
const named = (events) => events.map((event) => `event: ${event.type}\n${data(event)}`).join('');

/**
 * Finds the tool as the host offers it, since each prefixes the name in its own way.
 * @param {any[]} tools
 * @param {string} bare
 */
function offered(tools, bare) {
  const tool = tools.find(({ name }) => name?.endsWith(bare));
  assert.ok(tool, `The host offers no ${bare}, only: ${tools.map(({ name }) => name)}`);
  return tool;
}

/** @type {Api} */
export const messages = {
  path: /^\/v1\/messages(\?|$)/,
  history: (request) => request.messages,
  stream(move, { model, tools }, id) {
    const [block, delta, reason] =
      'tool' in move
        ? [
            { type: 'tool_use', id, name: offered(tools, move.tool).name, input: {} },
            { type: 'input_json_delta', partial_json: JSON.stringify(move.input) },
            'tool_use',
          ]
        : [{ type: 'text', text: '' }, { type: 'text_delta', text: move.text }, 'end_turn'];
    const usage = { input_tokens: 1, output_tokens: 1 };
    return named([
      { type: 'message_start', message: { id, type: 'message', role: 'assistant', model, content: [], usage } },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: reason }, usage },
      { type: 'message_stop' },
    ]);
  },
};

/** @type {Api} */
export const responses = {
  path: /^\/v1\/responses$/,
  history: (request) => request.input,
  stream(move, { tools }, id) {
    /** @param {any} group */
    const members = (group) => (group.tools ?? []).map((/** @type {any} */ { name }) => ({ name, namespace: group.name }));
    const item =
      'tool' in move
        ? {
            type: 'function_call',
            call_id: id,
            ...offered(tools.flatMap(members), move.tool),
            arguments: JSON.stringify(move.input),
          }
        : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: move.text }] };
    return named([
      { type: 'response.created', response: { id } },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id } },
    ]);
  },
};

/** @type {Api} */
export const generateContent = {
  path: /:streamGenerateContent\?/,
  history: (request) => request.contents,
  stream(move, { tools }) {
    const part =
      'tool' in move
        ? { functionCall: { name: offered(tools[0].functionDeclarations, move.tool).name, args: move.input } }
        : move;
    return data({ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }] });
  },
};

/** @type {Api} */
export const chatCompletions = {
  path: /^\/v1\/chat\/completions$/,
  history: (request) => request.messages.filter((/** @type {any} */ { role }) => role !== 'system'),
  stream(move, { model, tools }, id) {
    /** @param {{ tool: string, input: object }} call */
    const calling = ({ tool, input }) => {
      const { name } = offered(tools.map((/** @type {any} */ entry) => entry.function ?? entry), tool);
      return { tool_calls: [{ index: 0, id, type: 'function', function: { name, arguments: JSON.stringify(input) } }] };
    };
    const [delta, reason] = 'tool' in move ? [calling(move), 'tool_calls'] : [{ content: move.text }, 'stop'];
    const choices = [{ index: 0, delta: { role: 'assistant', ...delta }, finish_reason: reason }];
    return `${data({ id, object: 'chat.completion.chunk', created: 0, model, choices })}data: [DONE]\n\n`;
  },
};
