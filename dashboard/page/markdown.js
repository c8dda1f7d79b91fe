// Builds Markdown from the steps that the daemon parses it into.

import { post } from './api.js';
import { codeBlock } from './code.js';
import { copyButton } from './controls.js';
import { h } from './dom.js';

/** @typedef {{ step: string, value: string }} Step */

/** A browser's layout gives up on elements that are nested without end. */
const DEEPEST = 40;

/**
 * @param {Step} step
 * @returns {HTMLElement}
 */
function opened({ step, value }) {
  if (step === 'link') return h('a', { href: value, title: value, target: '_blank', rel: 'noopener noreferrer' });
  if (step === 'numbered') return h('ol', { start: value });
  if (step === 'code') return h('div', { class: 'code', 'data-language': value });
  return h(/** @type {keyof HTMLElementTagNameMap} */ (value), { tabindex: value === 'table' ? 0 : undefined });
}

/** @param {Step[]} steps */
function build(steps) {
  const root = h('div', 'markdown');
  /** @type {HTMLElement[]} */
  const open = [root];
  for (const step of steps) {
    const parent = open[open.length - 1];
    if (step.step === 'text') parent.append(step.value);
    else if (step.step === 'close') open.pop();
    else open.push(open.length > DEEPEST ? parent : parent.appendChild(opened(step)));
  }
  for (const block of root.querySelectorAll('.code')) {
    const text = block.textContent;
    block.replaceChildren(codeBlock(text, block.getAttribute('data-language') ?? ''), copyButton('Copy', text));
  }
  return root;
}

/**
 * @param {string[]} texts
 * @returns {Promise<HTMLElement[]>}
 */
export async function markdown(texts) {
  return texts.length ? (await post('/page/markdown', texts)).map(build) : [];
}
