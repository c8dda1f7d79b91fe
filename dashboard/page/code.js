// Source code, patches and command output. The highlighter knows only comments, strings, numbers and keywords.

import { h } from './dom.js';
import { inTrueOrder } from './format.js';

const LONGEST_HIGHLIGHTED = 100_000;

const KEYWORDS = new Set(
  `abstract and as async await begin break by case catch class const continue create def default defer delete do done
  elif else end enum esac except export extends false False fi final finally fn for from func function group if impl
  implements import in insert interface into is join lambda let loop match mod mut namespace new nil None not null or
  order package private protected pub public raise return select self Self static struct super switch then this throw
  trait true True try type typeof unsafe update use using val var void where while with yield`.split(/\s+/),
);

const SLASHES = String.raw`\/\/.*|\/\*[^]*?(?:\*\/|$)`;
const QUOTED = String.raw`"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?`;

/** @type {[languages: string, comment: string, string: string][]} */
const FAMILIES = [
  ['rust rs', SLASHES, String.raw`"(?:\\[^]|[^"\\])*"?|'(?:\\.|[^'\\\n])'`],
  ['javascript js jsx mjs typescript ts tsx go', SLASHES, `${QUOTED}|\`[^\`]*\`?`],
  ['c h cpp cc hpp c++ cs csharp java kotlin kt swift scala php dart zig json jsonc css', SLASHES, QUOTED],
  ['python py', '#.*', `"""[^]*?(?:"""|$)|${QUOTED}`],
  ['sh bash zsh shell ruby rb toml yaml yml ini dockerfile', String.raw`(?<!\S)#.*`, QUOTED],
  ['sql lua haskell hs', '--.*', QUOTED],
];

const TOKENS = new Map(
  FAMILIES.flatMap(([languages, comment, string]) => {
    const pattern = new RegExp(String.raw`(${comment})|(${string})|(\d[\w.]*)|\w+`, 'g');
    return languages.split(' ').map((language) => /** @type {const} */ ([language, pattern]));
  }),
);

/**
 * @param {string} text
 * @param {string} language
 */
function highlighted(text, language) {
  const pattern = TOKENS.get(language);
  if (!pattern || text.length > LONGEST_HIGHLIGHTED) return text;
  const parts = [];
  let shown = 0;
  for (const match of text.matchAll(pattern)) {
    const [token, comment, string, number] = match;
    const isKeyword = KEYWORDS.has(language === 'sql' ? token.toLowerCase() : token);
    const kind = (comment && 'comment') || (string && 'string') || (number && 'number') || (isKeyword && 'keyword');
    if (!kind) continue;
    parts.push(text.slice(shown, match.index), h('span', kind, token));
    shown = match.index + token.length;
  }
  return [parts, text.slice(shown)];
}

/** @param {string} line */
function diffLine(line) {
  if (/^(\*\*\* |diff |--- (a|\/dev)\/|\+\+\+ (b|\/dev)\/)/.test(line)) return h('span', 'file', line.replace(/^\*\*\* /, ''));
  if (line.startsWith('+')) return h('ins', {}, line);
  if (line.startsWith('-')) return h('del', {}, line);
  return h('span', line.startsWith('@@') ? 'comment' : '', line || ' ');
}

/**
 * It can scroll, so the keyboard must be able to reach it.
 * @param {string} source
 * @param {string} language a name, or a file's extension
 */
export function codeBlock(source, language = '') {
  const [text, name] = [inTrueOrder(source), language.toLowerCase()];
  if (['diff', 'patch'].includes(name) && text.length <= LONGEST_HIGHLIGHTED) {
    const lines = text.trimEnd().split(/\r?\n/).filter((line) => !/^\*\*\* (Begin|End) Patch/.test(line));
    return h('pre', { class: 'diff', tabindex: 0 }, h('code', {}, lines.map(diffLine)));
  }
  return h('pre', { tabindex: 0 }, h('code', {}, highlighted(text, name)));
}

// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;

/** @param {string} text */
export const outputBlock = (text) => codeBlock(text.replace(TERMINAL_CODES, ''));
