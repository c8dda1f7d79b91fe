// A window on a session's record, which follows its end until the reader pages back.

import { get } from '../api.js';
import { button, card, empty } from '../controls.js';
import { draw, drawList, h } from '../dom.js';
import { markdown } from '../markdown.js';
import { entryItem } from './entry.js';

/** @import { Entry } from '../types.js' */

const PAGE = 50;

/** @param {string} id */
export function transcript(id) {
  const [tools, list, foot] = [h('div', 'actions'), h('ol', 'rows record'), h('div')];
  const element = card('Transcript', tools, list, foot);
  /** @type {number[]} The first entry of each page after this one. */
  const laterPages = [];
  /** @type {Map<number, HTMLElement>} */
  let prose = new Map();
  /** @type {Set<number>} The calls that the reader has opened. */
  const opened = new Set();

  async function refresh() {
    const page = laterPages.length;
    /** @type {Entry[]} */
    const found = await get(`/v1/sessions/${id}/entries`, { before: laterPages.at(-1), limit: PAGE + 1 });
    const entries = found.slice(-PAGE);
    const messages = entries.filter((entry) => entry.kind === 'assistant');
    const fresh = messages.filter((entry) => !prose.has(entry.number));
    const built = await markdown(fresh.map((entry) => entry.text));
    prose = new Map(messages.map((entry) => [entry.number, prose.get(entry.number) ?? built[fresh.indexOf(entry)]]));

    const wasAtEnd = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 8;
    drawList(list, entries, (entry) => entryItem(entry, prose.get(entry.number), opened));
    if (wasAtEnd && page === 0) scrollTo(0, document.documentElement.scrollHeight);

    const first = found.length > PAGE ? entries[0].number : undefined;
    draw(tools, [first, page], () => [
      first !== undefined && button('Earlier', () => laterPages.splice(page, Infinity, first), { class: 'quiet' }),
      page > 0 && button('Later', () => laterPages.splice(page - 1), { class: 'quiet' }),
      page > 1 && button('Latest', () => laterPages.splice(0), { class: 'quiet' }),
    ]);
    draw(foot, entries.length === 0, () => entries.length === 0 && empty('Nothing is recorded yet', 'Messages and tool calls appear here as they happen.'));
  }

  return { element, refresh };
}
