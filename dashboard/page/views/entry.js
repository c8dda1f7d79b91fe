// One item of a session's record: a message, an event, or a call with its real result.

import { getBlob } from '../api.js';
import { codeBlock, outputBlock } from '../code.js';
import { asTyped, badge, button, fold } from '../controls.js';
import { h } from '../dom.js';
import { plainName, time } from '../format.js';
import { undo } from './changes.js';

/** @import { Entry } from '../types.js' */

/** @type {Record<string, string>} */
const SPEAKERS = { user: 'Asked', assistant: 'ChatGPT', agent: 'Between agents' };
/** @type {Record<string, [label: string, tone: string]>} */
const OUTCOMES = {
  running: ['Running', 'busy'],
  process_exit_nonzero: ['Failed', 'bad'],
  tool_rejected: ['Refused', 'warn'],
  tool_internal_error: ['Error', 'bad'],
  interrupted: ['Interrupted', 'warn'],
};

/**
 * Fetches the image as a blob, because an `img` element cannot send the sign-in key.
 * @param {Entry} entry
 * @param {number} index
 */
async function picture({ number, headline }, index) {
  const source = URL.createObjectURL(await getBlob(`/v1/entries/${number}/images/${index}`));
  const image = h('img', { src: source, alt: `Image ${index + 1} of ${headline}` });
  for (const ending of ['load', 'error']) image.addEventListener(ending, () => URL.revokeObjectURL(source));
  return image;
}

/** @param {Entry} entry */
async function callDetails(entry) {
  const rest = { ...entry.arguments };
  /** @param {string} name */
  const take = (name) => {
    const value = rest[name];
    if (typeof value !== 'string') return undefined;
    delete rest[name];
    return value;
  };
  const [diff, command] = [take('patch'), take('cmd')];
  const { patch, undoable } = entry;
  return [
    diff && codeBlock(diff, 'diff'),
    command && codeBlock(command, patch ? 'diff' : 'sh'),
    Object.keys(rest).length > 0 && codeBlock(JSON.stringify(rest, null, 2), 'json'),
    entry.text && [h('p', 'muted', 'Result'), outputBlock(entry.text)],
    await Promise.all(Array.from({ length: entry.images }, (_, index) => picture(entry, index))),
    patch && undoable && h('div', 'actions', button('Undo this patch', () => undo({ patch }))),
  ];
}

/**
 * @param {Entry} entry
 * @param {HTMLElement | undefined} prose its text, if the model wrote it in Markdown
 * @param {Set<number>} opened
 */
export function entryItem(entry, prose, opened) {
  const speaker = SPEAKERS[entry.kind];
  if (speaker) return h('li', `message ${entry.kind}`, h('div', 'head', h('strong', {}, speaker), time(entry.at)), prose ?? asTyped(entry.text));
  if (entry.kind !== 'tool') return h('li', 'event head', h('span', {}, entry.text), time(entry.at));
  const outcome = OUTCOMES[entry.outcome ?? ''];
  const summary = [
    h('code', {}, plainName(entry.headline)),
    outcome && badge(...outcome),
    entry.patch && !entry.undoable && badge('Undone', 'idle'),
    time(entry.at),
  ];
  const details = fold(summary, () => callDetails(entry));
  details.open = opened.has(entry.number) || entry.undoable;
  details.addEventListener('toggle', () => (details.open ? opened.add(entry.number) : opened.delete(entry.number)));
  return h('li', 'call', details);
}
