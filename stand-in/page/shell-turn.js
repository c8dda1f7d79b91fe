// A turn in the shell layout: the question and its answer under one key.

import { label } from './labels.js';
import { el, wrap } from './markup.js';
import { researchFrame } from './research.js';
import { site } from './state.js';
import { STYLE } from './styles.js';
import {
  actionButton,
  answerContent,
  answers,
  bubbleText,
  cardsInTurn,
  isThinking,
  sentFiles,
  showsActionRow,
  toolRows,
} from './turn-parts.js';
/** @import { Child } from './markup.js' */
/** @import { Place, Positioned } from './turn-parts.js' */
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

/** @param {number} index */
function turnKey(index) {
  return `fallback-turn-${index}`;
}

/**
 * @param {Bubble} bubble
 * @param {number} unit
 * @param {Positioned} positioned
 */
function questionUnit(bubble, unit, positioned) {
  const key = (/** @type {number} */ index) => `${turnKey(index)}:${unit}:user`;
  return positioned(
    (index) => ({ 'data-chatgpt-search-unit-key': key(index), 'data-chatgpt-search-message-ids': bubble.id }),
    positioned(
      (index) => ({ 'data-content-search-unit-key': key(index) }),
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
 * @param {Positioned} positioned
 */
function answerUnit(turn, positioned) {
  const key = (/** @type {number} */ index) => `${turnKey(index)}:${turn.bubbles.length + 1}:assistant`;
  const content = answerContent(turn);
  if (content.length === 0) return null;
  const selectable = {
    'data-chatgpt-selection-message-id': turn.replyId,
    'data-chatgpt-selection-conversation-id': site.view.localId ?? site.view.conversation?.id,
  };
  return positioned(
    (index) => ({
      'data-chatgpt-search-unit-key': key(index),
      'data-content-search-unit-key': key(index),
      'data-chatgpt-search-message-ids': turn.replyId,
    }),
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
 * @param {Place} place
 * @param {Positioned} positioned
 * @returns {Child[]}
 */
function shellReply(turn, place, positioned) {
  const status = {
    'data-markdown-text-style': 'assistant-message',
    'data-markdown-text-tone': 'tertiary',
    style: STYLE.faint,
  };
  return [
    el('span', { hidden: '', 'data-chatgpt-agent-turn-start': '' }),
    ...toolRows(turn),
    isThinking(turn) && wrap(el('div', status, label('thinking'))),
    wrap(answers(turn, place, (one) => answerUnit(one, positioned))),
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
 * @param {Positioned} positioned
 * @returns {Child[]}
 */
export function shellTurn(turn, place, positioned) {
  const questions = place.showsQuestion ? turn.bubbles : [];
  const body = el(
    'div',
    { 'data-talvt-turn-state': turnStateValue(turn, place) },
    ...questions.map((bubble, unit) => wrap(questionUnit(bubble, unit, positioned))),
    ...(turn.replying ? shellReply(turn, place, positioned) : []),
  );
  return [positioned((index) => ({ 'data-content-search-turn-key': turnKey(index) }), wrap(body))];
}
