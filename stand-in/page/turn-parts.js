// What a turn is made of in both layouts.

import { approvalCard, noticeCard, noticeText, retryButton } from './cards.js';
import { label } from './labels.js';
import { el, icon, wrap } from './markup.js';
import { chip } from './parts.js';
import { replyContent } from './reply.js';
import { isShell, site } from './state.js';
import { STYLE } from './styles.js';
import { decoyEditor, forbiddenButton } from './watchdog.js';
/** @import { Attributes, Child } from './markup.js' */
/** @import { Bubble, Turn, WrongInputKind } from './types.js' */

/**
 * Where a turn stands among the others.
 * @typedef {object} Place
 * @property {number} number In the whole conversation, from zero.
 * @property {boolean} showsQuestion
 * @property {boolean} showsTwoAnswers
 * @property {boolean} showsProgress `in_progress` has appeared.
 */

/**
 * Builds an element whose attributes follow its turn's position among the mounted ones.
 * @typedef {(attributesAt: (index: number) => Attributes, ...children: Child[]) => HTMLElement} Positioned
 */

const ACTION_ICON = 'M6 6h8v8H6z';

/** @param {Bubble} bubble */
export function bubbleText(bubble) {
  const content = bubble.parts.map((part) => ('app' in part ? chip(part.app) : part.text));
  if (isShell() && site.settings.renderedQuestions) {
    const lines = (/** @type {string} */ text) => text.split('\n').flatMap((line, index) => [index > 0 && el('br'), line && el('span', {}, line)]);
    const rendered = content.flatMap((part) => (typeof part === 'string' ? lines(part) : [part]));
    return el('div', { 'data-markdown-text-tone': 'user-message' }, el('p', { dir: 'auto' }, ...rendered));
  }
  return el('div', { class: 'whitespace-pre-wrap', style: STYLE.preWrap }, ...content);
}

/** No capture shows a sent attachment, so this button around it is a guess. */
const OPENS_PREVIEW = { type: 'button', 'aria-haspopup': 'dialog', 'aria-expanded': 'false' };

/** @param {Bubble} bubble */
export function sentFiles(bubble) {
  return bubble.files.map((name) =>
    el('button', OPENS_PREVIEW, el('div', { role: 'group', 'aria-label': name, style: STYLE.bubble }, name)),
  );
}

/**
 * @param {WrongInputKind} kind
 * @param {Parameters<typeof label>[0]} name
 * @param {Attributes} [attributes]
 */
export function actionButton(kind, name, attributes) {
  return forbiddenButton(
    kind,
    { 'aria-label': label(name), style: 'border:0;color:#999', ...attributes },
    icon(ACTION_ICON),
  );
}

/** @param {Turn} turn */
export function toolRows(turn) {
  return turn.toolsCalled.map(() =>
    wrap(el('span', { class: 'group/tool-message', style: STYLE.faint }, label('calledTool'))),
  );
}

/** @param {Turn} turn */
export function showsActionRow(turn) {
  if (turn.state === 'running') return turn.falseFinish === 'actionRow' || turn.falseFinish === 'complete';
  return turn.state !== 'failed';
}

/** @param {Turn} turn */
export function isThinking(turn) {
  return turn.state === 'running' && !turn.html && !turn.notice && !turn.awaitsApproval;
}

/**
 * A usage limit comes with an answer, so it can never take the answer's place.
 * @param {Turn} turn
 */
function noticeInPlaceOfAnswer({ notice }) {
  return site.settings.noticeForm === 'answerText' && notice?.kind !== 'usageLimit' ? notice : null;
}

/**
 * @param {Turn} turn
 * @returns {Child[]} Empty while there is no answer.
 */
export function answerContent(turn) {
  const notice = noticeInPlaceOfAnswer(turn);
  if (notice) return [el('p', {}, noticeText(notice))];
  if (!turn.html) return [];
  const textBox = { class: 'ProseMirror', contenteditable: true, role: 'textbox', style: STYLE.card };
  const isEditable = site.settings.editableReplies && turn.state === 'complete';
  return [
    ...replyContent(turn.html),
    isEditable && decoyEditor(el('div', textBox, el('p', {}, el('br'))), 'text box in a reply'),
  ];
}

/**
 * @param {Turn} turn
 * @returns {Child[]}
 */
export function cardsInTurn(turn) {
  const { noticeForm, approvalPlacement } = site.settings;
  const noticeShower = noticeInPlaceOfAnswer(turn) ? retryButton : noticeCard;
  return [
    turn.notice && noticeForm !== 'aboveComposer' && noticeShower(turn.notice),
    turn.awaitsApproval && approvalPlacement === 'inTurn' && approvalCard(),
  ];
}

/**
 * A turn's answer, or it and a rival side by side. No capture shows this, so the markup is a guess.
 * @param {Turn} turn
 * @param {Place} place
 * @param {(turn: Turn) => Child} answer
 */
export function answers(turn, place, answer) {
  if (!place.showsTwoAnswers) return answer(turn);
  const column = (/** @type {Turn} */ one) => el('div', { style: 'flex:1' }, answer(one), forbiddenButton('clickedDecoy', {}, label('preferThis')));
  return el('div', { style: 'display:flex;gap:16px' }, column(turn), column({ ...turn, html: '<p>A rival answer.</p>' }));
}
