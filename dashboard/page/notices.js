// The notices at the foot of the page, which report how an action went.

import { byId, h } from './dom.js';
import { sentence } from './format.js';

const NOTICE_MS = 6000;
const MAX_NOTICES = 3;

const notices = byId('notices');

/**
 * Removes what an action reported the last time.
 * @param {string} action
 */
export function clearNotices(action) {
  for (const notice of [...notices.children]) if (notice.getAttribute('data-action') === action) notice.remove();
}

/**
 * A success goes by itself. A warning or an error stays until it is dismissed or its action is repeated.
 * @param {string} text
 * @param {'good' | 'warn' | 'bad'} tone
 * @param {string} action names what was done
 */
export function notify(text, tone = 'good', action = text) {
  const dismiss = h('button', { type: 'button', class: 'quiet' }, 'Dismiss');
  const notice = h('div', { class: `notice ${tone}`, 'data-action': action }, h('p', {}, sentence(text)), dismiss);
  dismiss.addEventListener('click', () => notice.remove());
  clearNotices(action);
  const unread = [...notices.querySelectorAll('.bad, .warn')];
  notices.replaceChildren(...unread.slice(1 - MAX_NOTICES), notice);
  if (tone === 'good') setTimeout(() => notice.remove(), NOTICE_MS);
}

/** Scrolls the focused control out from under the notices. */
function uncoverFocus() {
  const focused = document.activeElement;
  if (!focused?.matches('main :is(a, button, input, select, textarea, summary)') || !notices.hasChildNodes()) return;
  const { top, bottom } = focused.getBoundingClientRect();
  if (top < innerHeight && bottom > notices.getBoundingClientRect().top) focused.scrollIntoView({ block: 'nearest' });
}

// The style sheet keeps this much room free for the notices and the header, also when scrolling.
const sizes = new ResizeObserver((resized) => {
  for (const { target } of resized) document.documentElement.style.setProperty(`--${target.id}-height`, `${target.clientHeight}px`);
  uncoverFocus();
});
for (const id of ['notices', 'header']) sizes.observe(byId(id));
addEventListener('focusin', uncoverFocus);
addEventListener('resize', uncoverFocus);
