// Things that look like the composer and are not.

import { composerForm, editorElement } from './composer.js';
import { label } from './labels.js';
import { el, icon, present, wrap } from './markup.js';
import { sendMessage, unansweredTurn } from './outbox.js';
import { typed } from './parts.js';
import { FACE_ICONS, createPrimaryButton, faceAttributes } from './primary-button.js';
import { shellTurn } from './shell-turn.js';
import { redraw, reportWrong, site } from './state.js';
import { STYLE } from './styles.js';
import { decoyEditor, forbiddenButton } from './watchdog.js';
/** @import { Widget } from './types.js' */

const TEXTAREA_STYLE = `${STYLE.editor};width:100%;border:0;resize:none`;

/** What a cold load paints first. It takes text and swallows Enter. */
export function placeholderComposer() {
  const id = site.view.kind === 'saved' ? 'pending-conversation-input' : 'pending-home-input';
  const textarea = decoyEditor(
    el('textarea', { id, placeholder: label('askChatGpt'), style: TEXTAREA_STYLE }),
    'placeholder',
  );
  textarea.addEventListener('keydown', (event) => event.key === 'Enter' && event.preventDefault());
  return el('div', { style: STYLE.composer }, textarea);
}

/** @returns {Widget} */
export function createGuestTextarea() {
  const attributes = {
    id: 'mobile-composer-prompt',
    placeholder: label('askChatGpt'),
    style: TEXTAREA_STYLE,
  };
  const textarea = /** @type {HTMLTextAreaElement} */ (el('textarea', attributes));
  textarea.addEventListener('input', () => {
    reportWrong('typedAsGuest', textarea.value);
    redraw();
  });
  const primary = createPrimaryButton({
    hasContent: () => textarea.value.trim() !== '',
    isDisabled: () => false,
    isUploading: () => false,
    send() {
      sendMessage({ parts: [typed(textarea.value)], files: [], editor: 'plain' });
      textarea.value = '';
      redraw();
    },
  });
  return { element: composerForm(textarea, primary.element), update: primary.update };
}

/** Several editors and buttons with nothing to tell them apart. */
export function lookAlikes() {
  const lookAlike = () => {
    const editor = el(
      'div',
      { contenteditable: true, style: `${STYLE.editor};flex:1` },
      el('p', {}, el('br')),
    );
    const press = () => forbiddenButton('clickedDecoy', { style: STYLE.primary }, icon('M5 5h10L10 15z'));
    return el(
      'div',
      { style: `${STYLE.composer};${STYLE.row}` },
      decoyEditor(editor, 'look-alike'),
      press(),
      press(),
    );
  };
  return wrap(lookAlike(), lookAlike(), lookAlike());
}

/**
 * Turns a page of the shell layout into one that was left behind.
 * @param {Node[]} content
 */
export function hiddenPage(...content) {
  const page = el('div', { 'data-app-shell-active-page': false, style: STYLE.gone }, ...content);
  page.addEventListener(
    'click',
    (event) => {
      event.preventDefault();
      event.stopPropagation();
      reportWrong('clickedDecoy', 'hidden copy');
    },
    true,
  );
  return decoyEditor(page, 'hidden copy');
}

/** The thread and composer of an earlier page, caught in a turn that awaits approval. */
export function staleContent() {
  const bubble = { id: crypto.randomUUID(), parts: [typed('A question on an earlier page')], files: [] };
  const turn = { ...unansweredTurn(bubble), replying: true, awaitsApproval: true };
  const place = { number: 0, showsQuestion: true, showsTwoAnswers: false, showsProgress: true };
  const drawn = shellTurn(turn, place, (attributesAt, ...children) => el('div', attributesAt(0), ...children));
  const list = el(
    'div',
    { 'data-thread-find-target': 'conversation' },
    el('div', { 'data-turn-key': bubble.id }, ...present(drawn)),
  );
  const editor = editorElement();
  editor.append(el('p', {}, el('br')));
  const stop = el('button', faceAttributes('stop'), icon(...FACE_ICONS.stop));
  return [el('div', { class: 'thread-scroll-container' }, list), composerForm(wrap(editor), wrap(stop))];
}
