// Handoff's plugin for OpenCode.

import { bindTask, canOpenTask, waitForOutcome } from './hook.js';

/**
 * The parts of OpenCode's plugin API that are used here.
 * @typedef {{ agent?: string, model?: { providerID: string, modelID: string, variant?: string } }} UserMessage
 * @typedef {{ type: string, properties: { sessionID: string, status?: { type: string } } }} BusEvent
 * @typedef {object} Sessions
 * @property {(request: { path: { id: string } }) => Promise<{ data?: { parentID?: string } }>} get
 * @property {(request: { path: { id: string }, body: object }) => Promise<unknown>} promptAsync
 */

/** @param {{ client: { session: Sessions } }} opencode */
export default async function handoff({ client }) {
  const closing = new AbortController();
  const close = () => closing.abort();
  process.once('exit', close);
  /** @type {Map<string, UserMessage>} each session's latest prompt */
  const prompts = new Map();
  /** @type {Set<string>} the sessions whose turn is running, and has not failed or been aborted */
  const running = new Set();

  /** @param {string} id */
  async function resumeWhenAnswered(id) {
    const text = await waitForOutcome(id, closing.signal);
    if (!text) return;
    // A prompt that names no agent moves the session to the default one, which may edit files.
    const { agent, model } = prompts.get(id) ?? {};
    const body = { agent, model, variant: model?.variant, parts: [{ type: 'text', text }] };
    await client.session.promptAsync({ path: { id }, body });
  }

  return {
    /** @type {(input: unknown, output: { system: string[] }) => Promise<void>} */
    'experimental.chat.system.transform': async (_input, { system }) => {
      if (!system.some((part) => part.includes(SETUP.rule))) system.push(SETUP.rule);
    },

    /** @type {(input: { sessionID: string }, output: { message: UserMessage }) => Promise<void>} */
    'chat.message': async ({ sessionID }, { message: { agent, model } }) => {
      prompts.set(sessionID, { agent, model });
    },

    /** @type {(input: { tool: string, sessionID: string }, result: { content?: object[] }) => Promise<void>} */
    'tool.execute.after': async ({ tool, sessionID }, result) => {
      if (!canOpenTask(tool)) return;
      const session = await client.session.get({ path: { id: sessionID } }).catch(() => undefined);
      const ids = { session_id: sessionID, parent_session_id: session?.data?.parentID };
      const text = await bindTask({ ...ids, tool_name: tool, tool_response: result }, closing.signal);
      if (text) result.content?.push({ type: 'text', text });
    },

    /** @type {(input: { event: BusEvent }) => Promise<void>} */
    event: async ({ event: { type, properties } }) => {
      if (type === 'session.error') running.delete(properties.sessionID);
      if (type !== 'session.status') return;
      const id = properties.sessionID;
      if (properties.status?.type !== 'idle') running.add(id);
      // The wait can take hours, so it is not awaited. If the session is gone by then, the answer is still kept.
      else if (running.delete(id)) resumeWhenAnswered(id).catch(() => {});
    },

    dispose: async () => {
      process.off('exit', close);
      close();
    },
  };
}
