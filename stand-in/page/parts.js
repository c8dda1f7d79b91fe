// A message's parts: how a chip looks, and how the whole becomes Markdown.

import { label } from './labels.js';
import { el } from './markup.js';
import { isShell, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Part } from './types.js' */

/** Deep research is an app like any other; this id stands in for its translated name. */
export const DEEP_RESEARCH = 'connector_openai_deep_research';

const ESCAPED = {
  markup: /[\\`*~[\]]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu,
  underscores: /[\\`*~[\]_]/g,
  allPunctuation: /[!-/:-@[-`{-~]/g,
};

/** @param {string} app */
export function appName(app) {
  return app === DEEP_RESEARCH ? label('deepResearch') : app;
}

/** @param {string} app */
function appId(app) {
  if (app === DEEP_RESEARCH) return app;
  const hash = [...app].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) >>> 0, 7);
  return `asdk_app_${hash.toString(16).padStart(8, '0').repeat(4)}`;
}

/** @param {string} app */
function appSlug(app) {
  const words = appName(app)
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return words?.join('-') ?? 'app';
}

/** @param {string} app */
export function chip(app) {
  const name = appName(app);
  if (!isShell()) {
    const pill = {
      'data-inline-selection-pill': '',
      'data-id': `plugin:${appId(app)}`,
      'data-keyword': name,
    };
    return el(
      'span',
      { contenteditable: false },
      el('span', { 'data-inline-selection-pill-cursor-target': '', 'aria-hidden': true }, '\uFEFF'),
      el('span', { ...pill, style: STYLE.chip }, name),
    );
  }
  const attributes = {
    contenteditable: false,
    'app-mention-name': appSlug(app),
    'app-mention-display-name': name,
    'app-mention-path': `app://${appId(app)}`,
    'data-prompt-link-href': `app://${appId(app)}`,
    'data-prompt-link-label': `$${appSlug(app)}`,
    style: STYLE.chip,
  };
  return el('span', attributes, el('span', {}, name));
}

export function pastedSpan() {
  return el('span', { 'data-prompt-literal-paste': '' });
}

/**
 * @param {string} text
 * @returns {Part}
 */
export function typed(text) {
  return { text, pasted: false };
}

/** @param {Part[]} parts */
export function hasContent(parts) {
  return parts.some((part) => 'app' in part || part.text.trim() !== '');
}

/**
 * The parts as they are stored: typed text escaped, and no space at either end.
 * @param {Part[]} parts
 * @returns {Part[]}
 */
export function escaped(parts) {
  return parts.map((part, index) => {
    if ('app' in part) return part;
    let text = part.pasted ? part.text : part.text.replace(ESCAPED[site.settings.escaping], '\\$&');
    if (index === 0) text = text.trimStart();
    if (index === parts.length - 1) text = text.trimEnd();
    return { ...part, text };
  });
}

/** @param {Part[]} escapedParts */
export function toMarkdown(escapedParts) {
  const link = (/** @type {string} */ app) => `[$${appSlug(app)}](app://${appId(app)})`;
  return escapedParts.map((part) => ('app' in part ? link(part.app) : part.text)).join('');
}
