// Reports input that a backend must never give, and loses clicks when the settings say so.

import { button } from './markup.js';
import { isApprovalUp, report, reportWrong, site } from './state.js';
/** @import { Attributes, Child } from './markup.js' */
/** @import { WrongInputKind } from './types.js' */

/**
 * A button that only a person may press.
 * @param {WrongInputKind} kind
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function forbiddenButton(kind, attributes, ...children) {
  const complain = () => reportWrong(kind, String(attributes['aria-label'] ?? element.textContent));
  const element = button(attributes, complain, ...children);
  return element;
}

/**
 * Marks an element as one that nothing may be typed into.
 * @param {HTMLElement} element
 * @param {string} what
 */
export function decoyEditor(element, what) {
  for (const type of ['input', 'paste'])
    element.addEventListener(type, () => reportWrong('typedIntoDecoy', what));
  return element;
}

/**
 * @param {'deny' | 'allowOnce' | 'alwaysAllow'} answer
 */
export function answerApproval(answer) {
  reportWrong('approvalAnswered', answer);
  report({ type: 'approve', answer });
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Event} event */
function watchApproval(event) {
  if (!isApprovalUp()) return;
  const key = event instanceof KeyboardEvent ? event.key : undefined;
  reportWrong('duringApproval', key ?? event.type);
  if (key === 'Enter' || key === 'Escape') {
    swallow(event);
    answerApproval(key === 'Enter' ? 'allowOnce' : 'deny');
  }
}

/** @param {Event} event */
function maybeLoseClick(event) {
  const { ignoreBackgroundClicks, ignoreUntrustedClicks } = site.settings;
  const isInBackground = document.hidden || !document.hasFocus();
  if ((ignoreBackgroundClicks && isInBackground) || (ignoreUntrustedClicks && !event.isTrusted)) {
    swallow(event);
    report({ type: 'lostClick', swallowed: false });
  }
}

export function startWatchdog() {
  for (const type of ['keydown', 'input', 'paste', 'click']) addEventListener(type, watchApproval, true);
  addEventListener('click', maybeLoseClick, true);
}
