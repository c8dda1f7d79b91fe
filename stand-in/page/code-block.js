// A fenced code block, in each of the forms that ChatGPT gives it.

import { label } from './labels.js';
import { el, icon, setAttributes, wrap } from './markup.js';
import { isShell, site } from './state.js';
import { STYLE } from './styles.js';
import { forbiddenButton } from './watchdog.js';

const CODE_ICON = 'M7 5l1 1-4 4 4 4-1 1-5-5zM13 5l5 5-5 5-1-1 4-4-4-4z';
const WINDOW_LINES = 36;
const LINE_HEIGHT = 20;

/** @type {Record<string, string>} */
const DISPLAY_NAMES = {
  js: 'JavaScript',
  javascript: 'JavaScript',
  ts: 'TypeScript',
  json: 'JSON',
  cpp: 'C++',
  sh: 'Bash',
};

/** @param {string} language */
function displayName(language) {
  return DISPLAY_NAMES[language] ?? language.charAt(0).toUpperCase() + language.slice(1);
}

/**
 * Splits text into spans as a highlighter does.
 * @param {string} text
 */
function highlighted(text) {
  const [, indent, word, rest] = /^(\s*)(\w*)([^]*)$/.exec(text) ?? [];
  return [indent, el('span', { class: 'hljs-keyword' }, word), el('span', {}, rest)];
}

/**
 * The shell's CodeMirror: one element for each line, and perhaps only those in view.
 * @param {string} code
 * @param {string} language
 */
function shellCodeEditor(code, language) {
  const lines = code.split('\n');
  const shown = site.settings.codeBlocks === 'windowedEditor' ? WINDOW_LINES : lines.length;
  const content = el('div', { class: 'cm-content', role: 'textbox', 'data-language': language || null });
  const style = `max-height:${(WINDOW_LINES / 2) * LINE_HEIGHT}px;line-height:${LINE_HEIGHT}px;overflow:auto;overflow-anchor:none`;
  const scroller = el('div', { class: 'cm-scroller', style }, content);
  const gap = (/** @type {number} */ count) =>
    count > 0 ? [el('div', { class: 'cm-gap', style: `height:${count * LINE_HEIGHT}px` })] : [];
  const line = (/** @type {string} */ text) =>
    el('div', { class: 'cm-line' }, ...(text ? highlighted(text) : [el('br')]));

  function drawWindow() {
    const first = Math.max(0, Math.min(Math.floor(scroller.scrollTop / LINE_HEIGHT), lines.length - shown));
    content.replaceChildren(
      ...gap(first),
      ...lines.slice(first, first + shown).map(line),
      ...gap(lines.length - first - shown),
    );
  }
  drawWindow();
  if (shown < lines.length) scroller.addEventListener('scroll', drawWindow);
  Object.assign(content, { cmTile: { view: { state: { doc: { toString: () => code } } } } });
  return el('div', { class: 'cm-editor' }, scroller);
}

/**
 * @param {string} code
 * @param {string} language
 */
function shellCodeBlock(code, language) {
  const { codeBlocks, componentReplies } = site.settings;
  const title = el('div', { class: 'truncate' }, language ? displayName(language) : label('plainText'));
  const header = [icon(CODE_ICON), title, forbiddenButton('clickedDecoy', {}, label('copy'))];
  const plain = el('code', { class: 'whitespace-pre! block' }, ...highlighted(code));
  const block = el(
    'div',
    { 'data-markdown-copy': 'code-block', style: STYLE.code },
    el('div', { 'data-markdown-copy': 'exclude', style: STYLE.row }, ...header),
    codeBlocks === 'plain' ? el(componentReplies ? 'pre' : 'div', {}, plain) : shellCodeEditor(code, language),
  );
  if (!componentReplies) return block;
  return el('div', { 'data-client-defined-widget': 'code_block' }, el('div', { 'data-chatgpt-copy-code': code }, block));
}

/**
 * A Mermaid diagram is drawn, and its source is nowhere on the page.
 * @param {string} code Its labels are in square brackets.
 */
function diagram(code) {
  const drawing = icon();
  setAttributes(drawing, { 'aria-hidden': null, role: 'img', 'aria-label': 'Mermaid diagram' });
  for (const [, text] of code.matchAll(/\[(.*?)\]/g)) {
    drawing.appendChild(document.createElementNS(drawing.namespaceURI, 'text')).textContent = text;
  }
  const actions = el('div', { 'data-markdown-copy': 'exclude' }, forbiddenButton('clickedDecoy', { 'aria-label': 'Expand diagram' }));
  return el('div', { 'data-chatgpt-mermaid-preview': '' }, actions, wrap(drawing));
}

/**
 * A document in a card, which shows only its first line.
 * @param {string} source
 */
function writingBlock(source) {
  const card = { 'data-markdown-copy': 'rich-block', 'data-markdown-copy-text': source, style: STYLE.card };
  return el('div', card, el('header', {}, 'Writing'), el('p', {}, source.split('\n')[0]));
}

/**
 * @param {string} code
 * @param {string} language
 */
function classicCodeBlock(code, language) {
  const copy = (/** @type {string} */ text) =>
    forbiddenButton('clickedDecoy', { 'aria-label': label('copy') }, text);
  if (site.settings.codeBlocks === 'plain') {
    const body = el(
      'code',
      { class: `whitespace-pre!${language && ` language-${language}`}` },
      ...highlighted(`${code}\n`),
    );
    const sticky = el('div', { class: 'sticky' }, copy(label('copyCode')));
    return el('pre', { style: STYLE.code }, wrap(wrap(language), sticky, el('div', { dir: 'ltr' }, body)));
  }
  const lines = code.split('\n').flatMap((text, index) => [index > 0 && el('br'), el('span', {}, text)]);
  const content = el('pre', { class: 'cm-content' }, el('code', {}, ...lines));
  const viewer = el(
    'div',
    { id: 'code-block-viewer', class: 'cm-editor' },
    el('div', { class: 'cm-scroller' }, content),
  );
  const header =
    language !== '' && el('div', { style: STYLE.row }, icon(CODE_ICON), displayName(language), copy(''));
  return el('pre', { style: STYLE.code }, wrap(wrap(header, wrap(viewer))));
}

/**
 * @param {string} code Without its last line end.
 * @param {string} language Empty when the fence names none.
 */
export function codeBlock(code, language) {
  if (isShell() && language === 'mermaid') return diagram(code);
  if (isShell() && language === 'writing') return writingBlock(code);
  return isShell() ? shellCodeBlock(code, language) : classicCodeBlock(code, language);
}
