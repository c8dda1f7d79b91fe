// Wraps the server's plain CommonMark HTML in the markup of each of ChatGPT's renderers.

import { codeBlock } from './code-block.js';
import { label } from './labels.js';
import { el, wrap } from './markup.js';
import { isShell, site } from './state.js';
import { STYLE } from './styles.js';
import { forbiddenButton } from './watchdog.js';
/** @import { Child } from './markup.js' */

/** A Markdown link with this title is drawn as a citation pill. */
const CITATION_TITLE = 'citation';

function usesComponents() {
  return isShell() && site.settings.componentReplies;
}

/**
 * @param {string} tex
 * @param {boolean} isDisplay
 */
function formula(tex, isDisplay) {
  const { mathSourceAttribute } = site.settings;
  const glyphs = tex.replace(/\\[a-z]+|[\s^_{}]/gi, '');
  const semantics = el(
    'semantics',
    {},
    el('mi', {}, glyphs),
    el('annotation', { encoding: 'application/x-tex' }, tex),
  );
  const mathMl = el(
    'span',
    { class: 'katex-mathml', style: STYLE.screenReaderOnly },
    el('math', {}, semantics),
  );
  const drawn = el('span', { class: 'katex-html', 'aria-hidden': true }, glyphs);
  const katex = el('span', { class: 'katex' }, !mathSourceAttribute && mathMl, drawn);
  const whole = isDisplay
    ? el('span', { class: 'katex-display', style: 'display:block;text-align:center' }, katex)
    : katex;
  if (!mathSourceAttribute) return whole;
  return el('span', { 'data-math-source': tex, 'data-math-display': isShell() ? isDisplay : null }, whole);
}

/** @param {Element} source */
function anchor(source) {
  const given = source.getAttribute('href') ?? '';
  const [, address, fragment] = /^([^#]*)(.*)$/.exec(given) ?? [];
  const tracked = `${address}${address.includes('?') ? '&' : '?'}utm_source=chatgpt.com${fragment}`;
  const href = /^https?:/.test(given) ? tracked : given;
  const isCitation = source.getAttribute('title') === CITATION_TITLE;
  const link = isCitation
    ? el(
        'a',
        { href, 'data-testid': isShell() ? 'chatgpt-citation' : null },
        el('span', {}, source.textContent),
        el('span', {}, '+1'),
      )
    : el('a', { href, target: '_blank' }, ...dressChildren(source));
  link.addEventListener('click', (event) => event.preventDefault());
  if (!isCitation) return link;
  return el(
    'span',
    isShell() ? { 'data-markdown-copy': 'contents' } : { 'data-testid': 'webpage-citation-pill' },
    link,
  );
}

/** @param {Element} source */
function table(source) {
  const copy = forbiddenButton('clickedDecoy', { 'aria-label': label('copyTable') });
  const controls = el('div', { 'data-markdown-copy': isShell() ? 'exclude' : null }, copy);
  return wrap(wrap(el('table', {}, ...dressChildren(source)), controls));
}

/** @param {Element} source */
function checkbox(source) {
  const isChecked = source.hasAttribute('checked');
  if (!isShell()) return el('input', { type: 'checkbox', disabled: '', checked: isChecked ? '' : null });
  const box = forbiddenButton('clickedDecoy', { role: 'checkbox', 'aria-checked': isChecked });
  return el('div', { 'data-markdown-copy': 'contents', style: 'display:inline' }, box);
}

/**
 * Components wrap the text of even a tight item in a paragraph.
 * @param {Element} source
 */
function componentListItem(source) {
  const children = [...source.childNodes];
  const firstBlock = children.findIndex((child) => /^(P|UL|OL|PRE|BLOCKQUOTE|TABLE)$/.test(child.nodeName));
  const inline = children.splice(0, firstBlock < 0 ? children.length : firstBlock);
  const hasText = inline.some((child) => child.textContent?.trim());
  return el('li', {}, wrap(wrap(hasText && el('p', {}, ...inline.map(dress)), ...children.map(dress))));
}

/**
 * A citation with no link. Only its favicon's address names the site, and here that stays on loopback.
 * @param {Element} source
 */
function sourceBadge(source) {
  const origin = URL.parse(source.getAttribute('href') ?? '')?.origin;
  const favicon = el('span', { 'data-d-component': 'favicon' }, el('img', { src: `/s2/favicons?domain=${origin}&sz=32` }));
  const badge = el('span', { 'data-d-component': 'badge' }, favicon, el('span', {}, source.textContent), el('span', {}, '+1'));
  return el('span', { 'data-d-component': 'popover-trigger', role: 'button' }, badge);
}

/**
 * @param {Element} source
 * @returns {Child} Nothing, when components draw it as the shell does.
 */
function component(source) {
  if (source.localName === 'li') return componentListItem(source);
  if (source.localName === 'strong')
    return el('span', { 'data-d-default-strong': '' }, ...dressChildren(source));
  if (source.localName === 'em')
    return el('span', { 'data-d-font-style': 'italic' }, el('em', {}, ...dressChildren(source)));
  if (source.localName === 'hr') return el('div', { 'data-d-component': 'divider' });
  if (source.getAttribute('title') === CITATION_TITLE) return sourceBadge(source);
  if (source.localName === 'p') return el('p', { 'data-d-component': 'text' }, ...dressChildren(source));
  return null;
}

/**
 * @param {Node} source
 * @returns {Child}
 */
function dress(source) {
  const text = source.textContent ?? '';
  if (!(source instanceof HTMLElement)) return isShell() && text.trim() ? el('span', {}, text) : text;
  const asComponent = usesComponents() && component(source);
  if (asComponent) return asComponent;

  switch (source.localName) {
    case 'pre':
      return codeBlock(
        text.replace(/\n$/, ''),
        source.firstElementChild?.className.replace('language-', '') ?? '',
      );
    case 'code':
      return isShell() && !usesComponents()
        ? el('span', { 'data-markdown-copy': 'inline-code' }, text)
        : el('code', {}, text);
    case 'span':
      return formula(text, source.classList.contains('math-display'));
    case 'a':
      return anchor(source);
    case 'img':
      return forbiddenButton(
        'clickedDecoy',
        {},
        el('img', { src: source.getAttribute('src'), alt: source.getAttribute('alt') }),
      );
    case 'table':
      return table(source);
    case 'th':
    case 'td':
      return el(source.localName, { align: source.style.textAlign || null }, ...dressChildren(source));
    case 'input':
      return checkbox(source);
    default: {
      const dir = isShell() && source.localName === 'p' ? 'auto' : null;
      return el(source.localName, { start: source.getAttribute('start'), dir }, ...dressChildren(source));
    }
  }
}

/** @param {Node} source */
function dressChildren(source) {
  return [...source.childNodes].map(dress);
}

/**
 * @param {string} html
 * @returns {Child[]}
 */
export function replyContent(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  const blocks = dressChildren(template.content);
  return usesComponents() ? [el('div', { 'data-dil-response': '' }, ...blocks)] : blocks;
}
