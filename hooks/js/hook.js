// Runs `handoff hook` for a host whose hooks are JavaScript functions.

import { execFile } from 'node:child_process';

/**
 * Never rejects, because a failed hook must not break the host.
 * @param {'post-tool' | 'stop'} event
 * @param {object} payload
 * @param {AbortSignal} signal ends the hook's process
 * @returns {Promise<{ reason?: string, hookSpecificOutput?: { additionalContext?: string } }>}
 */
function runHook(event, payload, signal) {
  const [program, ...args] = SETUP.commands[event];
  const output = new Promise((resolve) => {
    const child = execFile(program, args, { signal, windowsHide: true }, (_error, stdout) => resolve(stdout));
    child.stdin?.on('error', () => {}).end(JSON.stringify(payload));
  });
  return output.then(JSON.parse).catch(() => ({}));
}

/** @param {string} tool with the prefix that the host adds */
export function canOpenTask(tool) {
  return SETUP.tools.some((name) => tool.endsWith(name));
}

/**
 * Binds the task in a tool's result to the session.
 * @param {{ session_id: string, parent_session_id?: string, tool_name: string, tool_response: object }} payload
 * @param {AbortSignal} signal
 * @returns {Promise<string | undefined>} a note for the agent
 */
export async function bindTask(payload, signal) {
  return (await runHook('post-tool', payload, signal)).hookSpecificOutput?.additionalContext;
}

/**
 * Waits for the session's open tasks, if it has any.
 * @param {string} session
 * @param {AbortSignal} signal
 * @returns {Promise<string | undefined>} the message that resumes the agent
 */
export async function waitForOutcome(session, signal) {
  return (await runHook('stop', { session_id: session }, signal)).reason;
}
