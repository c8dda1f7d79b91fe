// A message leaving the page, and the addresses that a new chat goes through.

import { DEEP_RESEARCH, escaped, toMarkdown } from './parts.js';
import { currentMode, hasElapsed, report, selection, shownTurns, site } from './state.js';
/** @import { Bubble, Conversation, Editor, Part, Turn } from './types.js' */

const PROVISIONAL_PREFIXES = { web: 'WEB:', local: 'local-chatgpt:', localEncoded: 'local-chatgpt%3A' };

/**
 * @param {Bubble} bubble
 * @returns {Turn}
 */
export function unansweredTurn(bubble) {
  return {
    bubbles: [bubble],
    replyId: crypto.randomUUID(),
    replying: false,
    state: 'running',
    model: selection().model,
    toolsCalled: [],
    html: '',
    notice: null,
    awaitsApproval: false,
    falseFinish: null,
    research: null,
  };
}

/**
 * @param {{ parts: Part[], files: { id?: string, name: string }[], editor: Editor['kind'], researchPill?: boolean }} message
 */
export function sendMessage({ parts, files, editor, researchPill = false }) {
  const { view, settings } = site;
  const bubble = { id: crypto.randomUUID(), parts: escaped(parts), files: files.map((file) => file.name) };
  report({
    type: 'send',
    id: bubble.id,
    text: toMarkdown(bubble.parts),
    parts: bubble.parts,
    uploadIds: files.map((file) => file.id),
    mode: currentMode(),
    ...selection(),
    deepResearch: researchPill || parts.some((part) => 'app' in part && part.app === DEEP_RESEARCH),
    editor,
  });
  if (!settings.optimisticBubble) return;
  if (shownTurns().at(-1)?.state !== 'running') view.pending = unansweredTurn(bubble);
  if (view.kind === 'new' && !view.conversation && settings.provisionalId) {
    const localId = PROVISIONAL_PREFIXES[settings.provisionalId] + crypto.randomUUID();
    history.pushState(null, '', `${view.basePath}/c/${localId}`);
    view.localId = decodeURIComponent(localId);
  }
}

/** @param {Conversation} conversation */
export function receiveConversation(conversation) {
  const { view } = site;
  if (view.kind === 'new' && !view.conversation) view.savedAt = performance.now();
  view.conversation = conversation;
  const pendingId = view.pending?.bubbles[0].id;
  if (conversation.turns.some((turn) => turn.bubbles.some(({ id }) => id === pendingId)))
    view.pending = undefined;
}

/** Takes back a message that the server turned away. */
export function dropPending() {
  const { view } = site;
  if (view.pending && !view.conversation) history.replaceState(null, '', view.openedUrl);
  view.pending = undefined;
}

export function showLastingAddress() {
  const { view, settings } = site;
  if (view.conversation && view.savedAt !== undefined && hasElapsed(view.savedAt, settings.provisionalFor)) {
    view.savedAt = undefined;
    history.replaceState(null, '', view.conversation.path);
  }
}
