// Modal dialogs: a form, and a question before something that cannot be taken back.

import { perform } from './controls.js';
import { h } from './dom.js';
import { sentence } from './format.js';
import { notify } from './notices.js';

/** @import { Child } from './dom.js' */

/** The value with which a dialog closes when the user has left its view. */
const LEFT = 'left';

/** @type {Map<string, HTMLDialogElement>} Each form that Back closed, with all that was entered in it. */
const drafts = new Map();

export function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close(LEFT);
}

/** @param {HTMLDialogElement} dialog */
function open(dialog) {
  dialog.returnValue = '';
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/**
 * @param {string} title
 * @param {HTMLElement} content
 */
function show(title, content) {
  const dialog = h('dialog', { 'aria-label': title }, content);
  dialog.addEventListener('close', () => dialog.open || dialog.remove());
  return open(dialog);
}

/**
 * Asks before a destructive action. The focus starts on the button that does nothing.
 * @param {string} title
 * @param {string} consequence
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export async function confirmed(title, consequence, verb) {
  // A button that is redrawn while its question loads can be pressed twice.
  if ([...document.querySelectorAll('dialog[open]')].some((other) => other.ariaLabel === title)) return false;
  const [back, agree] = [h('button', { type: 'button', autofocus: true }, 'Go back'), h('button', { type: 'button', class: 'danger' }, verb)];
  const dialog = show(title, h('div', 'stack', h('h2', {}, title), h('p', {}, consequence), h('div', 'actions end', back, agree)));
  back.addEventListener('click', () => dialog.close());
  agree.addEventListener('click', () => dialog.close('yes'));
  return new Promise((done) => dialog.addEventListener('close', () => done(dialog.returnValue === 'yes')));
}

/**
 * A form in a dialog, which stays open with what was typed if `submit` fails.
 * @param {string} title
 * @param {string} verb
 * @param {Child} fields
 * @param {(value: (name: string) => string) => Promise<unknown>} submit
 * @param {string} draft forms with the same value share their draft
 */
export function formDialog(title, verb, fields, submit, draft = title + location.hash) {
  const kept = drafts.get(draft);
  drafts.delete(draft);
  if (kept) return open(kept);

  const failure = h('p', { class: 'failure', role: 'alert' });
  const [close, confirm] = [h('button', { type: 'button' }, 'Close'), h('button', 'primary', verb)];
  const form = h('form', {}, h('h2', {}, title), fields, failure, h('div', 'actions end', close, confirm));
  const areas = [...form.querySelectorAll('textarea')];

  const dialog = show(title, form);
  close.addEventListener('click', () => dialog.close());
  dialog.addEventListener('close', () => dialog.returnValue === LEFT && drafts.set(draft, dialog));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const act = async () => {
      failure.replaceChildren();
      await submit((name) => String(data.get(name) ?? ''));
      drafts.delete(draft);
      dialog.close();
    };
    perform(confirm, act, (message) => {
      if (!dialog.open) return notify(message, 'bad', verb);
      failure.appendChild(h('span', {}, sentence(message))).scrollIntoView({ block: 'nearest' });
    });
  });
  dialog.addEventListener('cancel', (event) => {
    if (!areas.some((area) => area.value)) return;
    event.preventDefault();
    failure.replaceChildren('Close discards what you have written.');
  });
  return dialog;
}
