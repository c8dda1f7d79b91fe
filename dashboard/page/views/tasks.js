// Every task, a page at a time.

import { get } from '../api.js';
import { TYPES, named, newTask } from '../ask.js';
import { button, empty, heading, lookAgain, select } from '../controls.js';
import { draw, drawList, h } from '../dom.js';
import { loadDays, plots } from './plot.js';
import { STATUS_TONES, taskRow } from './rows.js';

/** @import { Task, View } from '../types.js' */

const PAGE = 50;

// These outlive the view, so that coming back from a task finds the list as it was left.
const wordsBox = h('input', { type: 'search', 'aria-label': 'Search tasks', placeholder: 'Search titles, repositories and ids' });
const statusBox = select({ 'aria-label': 'Status' }, [['', 'Any status'], ...named(Object.keys(STATUS_TONES))]);
const typeBox = select({ 'aria-label': 'Type' }, [['', 'Any type'], ...named(TYPES)]);
const contentsBox = h('input', { type: 'checkbox' });
const filters = h('div', { class: 'filters', role: 'search' }, wordsBox, statusBox, typeBox, h('label', 'tick', contentsBox, 'Prompts and answers too'));

/** @type {string[]} The last task of each page before this one. */
const pageEnds = [];

filters.addEventListener('input', () => {
  pageEnds.length = 0;
  lookAgain();
});

/** @returns {View} */
export function tasksView() {
  const [charts, list, foot] = [h('div', 'columns'), h('ul', 'rows'), h('div')];
  const element = h('div', 'stack',
    h('div', 'head', heading('Tasks'), button('New task', newTask, { class: 'primary' })),
    charts,
    h('div', 'card', filters, list, foot));

  /** @param {() => unknown} turn */
  const turning = (turn) => () => {
    turn();
    filters.scrollIntoView({ block: 'center' });
  };

  async function showList() {
    const filter = { words: wordsBox.value.trim(), status: statusBox.value, type: typeBox.value };
    const page = pageEnds.length;
    /** @type {Task[]} */
    const found = await get('/v1/search', { ...filter, contents: contentsBox.checked, before: pageEnds.at(-1), limit: PAGE + 1 });
    drawList(list, found.slice(0, PAGE), taskRow);
    const last = found.length > PAGE ? found[PAGE - 1].taskId : undefined;
    const isFiltered = page > 0 || Object.values(filter).some(Boolean);
    draw(foot, [found.length === 0, isFiltered, last, page], () => [
      found.length === 0 &&
        (isFiltered ? empty('No task matches', 'Try fewer words, or another filter.') : empty('No tasks yet', 'Ask from your IDE, with `handoff ask`, or with New task.')),
      h('div', 'actions end padded',
        page > 0 && button('Newer', turning(() => pageEnds.splice(page - 1))),
        last && button('Older', turning(() => pageEnds.splice(page, Infinity, last)))),
    ]);
  }

  async function refresh() {
    await Promise.all([showList(), loadDays().then((days) => draw(charts, days, () => plots(days)))]);
  }

  return { title: 'Tasks', element, refresh };
}
