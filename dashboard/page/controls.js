// Buttons, cards, folds and the other elements that every view uses.

import { h } from './dom.js';
import { inTrueOrder, sentence } from './format.js';
import { clearNotices, notify } from './notices.js';

/** @import { Child, Children } from './dom.js' */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Asks the page to load what it shows again. */
export const lookAgain = () => dispatchEvent(new Event('stale'));

/** @param {Element} control */
const actionOf = (control) => control.ariaLabel || control.id || control.textContent;

/**
 * Runs `act` unless `control` is busy already, and clears its last error. The control is not disabled, as that would drop the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} act
 * @param {(message: string) => void} failed
 */
export async function perform(control, act, failed = (message) => notify(message, 'bad', actionOf(control))) {
  if (control.ariaBusy) return;
  control.ariaBusy = 'true';
  clearNotices(actionOf(control));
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
    const action = actionOf(details);
    clearNotices(action);
    const inside = details.appendChild(h('div', 'inside'));
    try {
      inside.append(h('div', {}, await fill()));
    } catch (error) {
      inside.remove();
      details.open = false;
      notify(messageOf(error), 'bad', action);
    }
  });
  return details;
}

/**
 * Text that a person or a program wrote, with every character and space as it was typed.
 * @param {string} text
 */
export const asTyped = (text) => h('div', 'typed', inTrueOrder(text));
