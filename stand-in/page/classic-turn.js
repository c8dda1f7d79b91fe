// A turn in the classic layout: sections for the question and for the reply.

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
/** @import { Place } from './turn-parts.js' */
/** @import { Bubble, Turn } from './types.js' */

/** Section numbers leave room for a question, tool calls and an answer. */
const SECTIONS_PER_TURN = 3;

/** @typedef {{ role: 'user' | 'assistant', id: string, children: Child[] }} Section */

function classicCopyButton() {
  return actionButton('clickedDecoy', 'copy', { 'data-testid': 'copy-turn-action-button' });
}

/**
 * @param {Bubble} bubble
 * @returns {Section}
 */
function questionSection(bubble) {
  const author = { 'data-message-author-role': 'user', 'data-message-id': bubble.id };
  const message = el(
    'div',
    author,
    ...sentFiles(bubble),
    el('div', { style: STYLE.bubble }, bubbleText(bubble)),
  );
  const actions = el(
    'div',
    { style: 'text-align:end' },
    classicCopyButton(),
    actionButton('clickedDecoy', 'editMessage'),
  );
  return { role: 'user', id: bubble.id, children: [message, actions] };
}

/**
 * @param {Turn} turn
 * @param {Place} place
 * @returns {Section[]}
 */
function replySections(turn, place) {
  const author = {
    'data-message-author-role': 'assistant',
    'data-message-id': turn.replyId,
    'data-message-model-slug': site.settings.modelSlugAttribute ? turn.model : null,
  };
  const message = (/** @type {Turn} */ one) => {
    const content = answerContent(one);
    return content.length > 0 && el('div', author, wrap(el('div', { class: 'markdown prose' }, ...content)));
  };
  const answer = [
    isThinking(turn) && el('div', { style: STYLE.faint }, label('thinking')),
    answers(turn, place, message),
    researchFrame(turn),
    ...cardsInTurn(turn),
    showsActionRow(turn) && wrap(classicCopyButton(), actionButton('regenerate', 'regenerate')),
  ];
  const sections = turn.toolsCalled.length > 0 ? [toolRows(turn), answer] : [answer];
  return sections.map((children) => ({ role: 'assistant', id: turn.replyId, children }));
}

/**
 * @param {Turn} turn
 * @param {Place} place
 * @returns {Child[]}
 */
export function classicTurn(turn, place) {
  const sections = [
    ...(place.showsQuestion ? turn.bubbles.map(questionSection) : []),
    ...(turn.replying ? replySections(turn, place) : []),
  ];
  return sections.map(({ role, id, children }, index) => {
    const number = place.number * SECTIONS_PER_TURN + index + 1;
    return el(
      site.settings.articleTurns ? 'article' : 'section',
      { 'data-testid': `conversation-turn-${number}`, 'data-turn': role, 'data-turn-id': id },
      el(
        'h5',
        { class: 'sr-only', style: STYLE.screenReaderOnly },
        label(role === 'user' ? 'youSaid' : 'chatGptSaid'),
      ),
      wrap(wrap(...children)),
    );
  });
}
