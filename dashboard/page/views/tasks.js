// Every task, a page at a time.

import { addressWith, queryInAddress, replaceQuery } from '../address.js';
import { get } from '../api.js';
import { TYPES, named, newTask } from '../ask.js';
import { button, empty, heading, lookAgain, select } from '../controls.js';
import { draw, drawList, h } from '../dom.js';
import { loadDays, plots } from './plot.js';
import { STATUS_TONES, taskRow } from './rows.js';

/** @import { Task, View } from '../types.js' */

const PAGE = 50;

/** @returns {View} */
export function tasksView() {
  const boxes = {
    q: h('input', { type: 'search', 'aria-label': 'Search tasks', placeholder: 'Search titles, questions and answers' }),
    status: select({ 'aria-label': 'Status' }, [['', 'Any status'], ...named(Object.keys(STATUS_TONES))]),
    type: select({ 'aria-label': 'Type' }, [['', 'Any type'], ...named(TYPES)]),
  };
  const query = queryInAddress();
  for (const [name, box] of Object.entries(boxes)) box.value = query.get(name) ?? '';
  const chosen = () => ({ q: boxes.q.value, status: boxes.status.value, type: boxes.type.value });
  /** The last task of each page before this one. */
  let pageEnds = query.get('after')?.split(' ') ?? [];

  const filters = h('div', { class: 'filters', role: 'search' }, Object.values(boxes));
  filters.addEventListener('input', () => {
    pageEnds = [];
    replaceQuery(chosen());
    lookAgain();
  });
  const [charts, list, foot] = [h('div', 'columns'), h('ul', 'rows'), h('div')];
  const element = h('div', 'stack',
    h('div', 'head', heading('Tasks'), button('New task', newTask, { class: 'primary' })),
    charts,
    h('div', 'card', filters, list, foot));

  /** @param {string[]} ends */
  const turnTo = (ends) => () => (location.hash = addressWith({ ...chosen(), after: ends.join(' ') }));

  async function showList() {
    const { q, ...rest } = chosen();
    const filter = { words: q.trim(), ...rest };
    const page = pageEnds.length;
    /** @type {Task[]} */
    const found = await get('/v1/search', { ...filter, before: pageEnds.at(-1), limit: PAGE + 1 });
    const rows = found.slice(0, PAGE).map((task) => ({ task, words: filter.words }));
    drawList(list, rows, ({ task, words }) => taskRow(task, words));
    const last = found.length > PAGE ? found[PAGE - 1].taskId : undefined;
    const isFiltered = page > 0 || Object.values(filter).some(Boolean);
    draw(foot, [found.length === 0, isFiltered, last, page], () => [
      found.length === 0 &&
        (isFiltered ? empty('No task matches', 'Try fewer words, or another filter.') : empty('No tasks yet', 'Ask from your coding agent, or with New task.')),
      h('div', 'actions end padded',
        page > 0 && button('Newer', turnTo(pageEnds.slice(0, -1))),
        last && button('Older', turnTo([...pageEnds, last]))),
    ]);
  }

  async function refresh() {
    await Promise.all([showList(), loadDays().then((days) => draw(charts, days, () => plots(days)))]);
  }

  return { title: 'Tasks', element, refresh };
}
