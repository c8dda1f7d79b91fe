// A turn in the shell layout: the question and its answer under one key.

import { label } from './labels.js';
import { el, wrap } from './markup.js';
import { researchFrame } from './research.js';
import { site } from './state.js';
import { STYLE } from './styles.js';
import {
  actionButton,
  answerContent,
  bubbleText,
  cardsInTurn,
  isThinking,
  sentFiles,
  showsActionRow,
  toolRows,
} from './turn-parts.js';
/** @import { Child } from './markup.js' */
/** @import { Place } from './turn-parts.js' */
/** @import { Bubble, Turn } from './types.js' */

/**
 * @param {Turn} turn
 * @param {Place} place
 */
function turnStateValue(turn, place) {
  if (!site.settings.turnStateAttribute) return null;
  if (turn.state === 'complete' || turn.falseFinish === 'complete') return 'complete';
  if (turn.state !== 'running') return 'cancelled';
  return place.showsProgress ? 'in_progress' : null;
}

/**
 * @param {Bubble} bubble
 * @param {string} key
 */
function questionUnit(bubble, key) {
  return el(
    'div',
    { 'data-chatgpt-search-unit-key': key, 'data-chatgpt-search-message-ids': bubble.id },
    el(
      'div',
      { 'data-content-search-unit-key': key },
      ...sentFiles(bubble),
      wrap(el('div', { 'data-user-message-bubble': true, style: STYLE.bubble }, wrap(bubbleText(bubble)))),
      el(
        'div',
        { class: 'turn-action-controls', style: 'text-align:end' },
        actionButton('clickedDecoy', 'copyMessage'),
        actionButton('clickedDecoy', 'editMessage'),
      ),
    ),
  );
}

/**
 * @param {Turn} turn
 * @param {string} key
 */
function answerUnit(turn, key) {
  const content = answerContent(turn);
  if (content.length === 0) return null;
  const selectable = {
    'data-chatgpt-selection-message-id': turn.replyId,
    'data-chatgpt-selection-conversation-id': site.view.localId ?? site.view.conversation?.id,
  };
  return el(
    'div',
    {
      'data-chatgpt-search-unit-key': key,
      'data-content-search-unit-key': key,
      'data-chatgpt-search-message-ids': turn.replyId,
    },
    el(
      'h4',
      { class: 'sr-only', 'data-conversation-role': 'assistant', style: STYLE.screenReaderOnly },
      label('chatGptSaid'),
    ),
    el('div', selectable, wrap(el('div', { 'data-markdown-text-style': 'assistant-message' }, ...content))),
  );
}

/**
 * @param {Turn} turn
 * @param {string} key
 * @returns {Child[]}
 */
function shellReply(turn, key) {
  const status = {
    'data-markdown-text-style': 'assistant-message',
    'data-markdown-text-tone': 'tertiary',
    style: STYLE.faint,
  };
  return [
    el('span', { hidden: '', 'data-chatgpt-agent-turn-start': '' }),
    ...toolRows(turn),
    isThinking(turn) && wrap(el('div', status, label('thinking'))),
    wrap(answerUnit(turn, key)),
    researchFrame(turn),
    ...cardsInTurn(turn),
    showsActionRow(turn) &&
      el(
        'div',
        { class: 'turn-action-controls' },
        actionButton('clickedDecoy', 'copy'),
        actionButton('regenerate', 'regenerate'),
      ),
  ];
}

/**
 * The content of the element that has `data-turn-key`.
 * @param {Turn} turn
 * @param {Place} place
 * @returns {Child[]}
 */
export function shellTurn(turn, place) {
  const key = `fallback-turn-${place.index}`;
  const questions = place.showsQuestion ? turn.bubbles : [];
  const body = el(
    'div',
    { 'data-talvt-turn-state': turnStateValue(turn, place) },
    ...questions.map((bubble, index) => wrap(questionUnit(bubble, `${key}:${index}:user`))),
    ...(turn.replying ? shellReply(turn, `${key}:${turn.bubbles.length + 1}:assistant`) : []),
  );
  return [el('div', { 'data-content-search-turn-key': key }, wrap(body))];
}
