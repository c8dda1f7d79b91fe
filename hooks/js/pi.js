// Handoff's extension for Pi.

import { bindTask, canOpenTask, waitForOutcome } from './hook.js';

/** @param {import('@earendil-works/pi-coding-agent').ExtensionAPI} pi */
export default function handoff(pi) {
  // Pi loads its extensions again for each session.
  const closing = new AbortController();
  pi.on('session_shutdown', () => closing.abort());
  let completed = false;

  pi.on('before_agent_start', ({ systemPrompt, systemPromptOptions }) => {
    if (!systemPrompt.includes(SETUP.rule)) systemPromptOptions.sections.handoff = SETUP.rule;
  });

  pi.on('tool_result', async ({ toolName, content, structuredContent, isError }, { sessionManager }) => {
    if (!canOpenTask(toolName)) return;
    const call = { session_id: sessionManager.getSessionId(), tool_name: toolName, tool_response: { content, isError } };
    const text = await bindTask(call, closing.signal);
    if (text) return { content: [...content, { type: 'text', text }], structuredContent };
  });

  // Without a user, as with `pi -p`, Pi exits once it has settled. So there the wait comes first.
  pi.on('agent_before_settle', async (event, { hasUI, sessionManager }) => {
    completed = event.outcome === 'completed';
    if (hasUI || !completed || event.continue) return;
    const content = await waitForOutcome(sessionManager.getSessionId(), closing.signal);
    if (!content) return;
    return { entries: [...event.entries, { type: 'custom_message', customType: 'handoff', content, display: true }], continue: true };
  });

  // The wait is not awaited here, so that the user can go on typing.
  pi.on('agent_settled', ({ aborted }, { hasUI, sessionManager }) => {
    if (!hasUI || aborted || !completed) return;
    void waitForOutcome(sessionManager.getSessionId(), closing.signal).then((text) => {
      if (text && !closing.signal.aborted) pi.sendUserMessage(text, { deliverAs: 'followUp' });
    });
  });
}
