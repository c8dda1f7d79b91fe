// Buttons, notices, dialogs and the other parts that every view uses.

import { byId, h } from './dom.js';
import { sentence } from './format.js';

/** @import { Child, Children } from './dom.js' */

const NOTICE_MS = 6000;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Asks the page to load what it shows again. */
export const lookAgain = () => dispatchEvent(new Event('stale'));

/**
 * Good news goes by itself; anything else stays until it is dismissed, or replaced by more of its kind.
 * @param {string} text
 * @param {'good' | 'warn' | 'bad'} tone
 */
export function notify(text, tone = 'good') {
  const notice = h('div', `notice ${tone}`, h('p', {}, sentence(text)));
  const dismiss = notice.appendChild(h('button', { type: 'button', class: 'quiet' }, 'Dismiss'));
  dismiss.addEventListener('click', () => notice.remove());
  const unread = tone === 'good' ? byId('notices').querySelectorAll('.bad, .warn') : [];
  byId('notices').replaceChildren(...unread, notice);
  if (tone === 'good') setTimeout(() => notice.remove(), NOTICE_MS);
}

/**
 * Runs `act` unless `control` is busy already. It is not disabled meanwhile, as that would drop the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} act
 * @param {(message: string) => void} failed
 */
export async function perform(control, act, failed = (message) => notify(message, 'bad')) {
  if (control.ariaBusy) return;
  control.ariaBusy = 'true';
  try {
    await act();
  } catch (error) {
    failed(messageOf(error));
  }
  control.ariaBusy = null;
  lookAgain();
}

/**
 * @param {string} label
 * @param {() => unknown} act
 * @param {{ class?: string, 'aria-label'?: string }} attributes
 */
export function button(label, act, attributes = {}) {
  const element = h('button', { type: 'button', ...attributes }, label);
  // The second half of a double click may land on a button that has just taken this place.
  element.addEventListener('click', (event) => event.detail > 1 || perform(element, act));
  return element;
}

/**
 * @param {string} label
 * @param {string} text
 */
export const copyButton = (label, text) =>
  button(label, () => navigator.clipboard.writeText(text).then(() => notify('Copied.')), { class: 'quiet' });

/**
 * @param {string} label
 * @param {string} tone
 */
export const badge = (label, tone) => h('span', `badge ${tone}`, label);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h('label', 'field', h('span', {}, label), control);

/**
 * @param {Record<string, string>} attributes
 * @param {[value: string, label: string][]} options
 */
export const select = (attributes, options) => h('select', attributes, options.map(([value, label]) => h('option', { value }, label)));

/**
 * @param {string} title
 * @param {Child} tools shown beside the title
 * @param {Children} children
 */
export const card = (title, tools, ...children) => h('section', 'card', h('div', 'head', h('h2', {}, title), tools), children);

/**
 * @param {string} title
 * @param {string} advice
 */
export const empty = (title, advice) => h('div', 'empty', h('strong', {}, title), h('p', {}, sentence(advice)));

/** @param {Child} title */
export const heading = (title) => h('h1', { tabindex: -1 }, title);

/**
 * @param {string | undefined} url
 * @param {string} label
 */
export const webLink = (url, label) =>
  url && /^https?:\/\//.test(url) && h('a', { href: url, target: '_blank', rel: 'noopener noreferrer', title: url }, label);

/**
 * A fold whose contents are built when it is first opened.
 * @param {Child} summary
 * @param {() => Child | Promise<Child>} fill
 */
export function fold(summary, fill) {
  const details = h('details', {}, h('summary', {}, summary));
  details.addEventListener('toggle', async () => {
    if (!details.open || details.childElementCount > 1) return;
    const inside = details.appendChild(h('div', 'inside'));
    try {
      inside.append(h('div', {}, await fill()));
    } catch (error) {
      inside.remove();
      details.open = false;
      notify(messageOf(error), 'bad');
    }
  });
  return details;
}

/**
 * A form in a dialog, which stays open with what was typed if `submit` fails.
 * @param {string} title
 * @param {string} verb
 * @param {Child} fields
 * @param {(value: (name: string) => string) => Promise<unknown>} submit
 */
export function formDialog(title, verb, fields, submit) {
  const failure = h('p', { class: 'failure', role: 'alert' });
  const [close, confirm] = [h('button', { type: 'button' }, 'Close'), h('button', 'primary', verb)];
  const form = h('form', {}, h('h2', {}, title), fields, failure, h('div', 'actions end', close, confirm));
  const dialog = document.body.appendChild(h('dialog', { 'aria-label': title }, form));
  close.addEventListener('click', () => dialog.close());
  dialog.addEventListener('close', () => dialog.remove());
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const act = () => submit((name) => String(data.get(name) ?? '')).then(() => dialog.close());
    perform(confirm, act, (message) => (dialog.open ? failure.replaceChildren(...sentence(message)) : notify(message, 'bad')));
  });
  dialog.addEventListener('cancel', (event) => {
    if (![...form.querySelectorAll('textarea')].some((area) => area.value)) return;
    event.preventDefault();
    failure.replaceChildren('Close discards what you have written.');
  });
  dialog.showModal();
}
