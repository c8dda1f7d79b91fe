// What happened around a task: its thread, and the files that have changed since it was asked.

import { badge, card } from '../controls.js';
import { h } from '../dom.js';
import { facts, plainName, words } from '../format.js';
import { row, taskBadge } from './rows.js';

/** @import { Drift, ThreadItem } from '../types.js' */

/** @type {Record<string, string>} */
const RELATIONS = { follow_up: 'Follow-up' };

/**
 * @param {string} current
 * @param {ThreadItem[]} thread
 */
export function threadCard(current, thread) {
  /** @param {ThreadItem} item */
  const threadRow = ({ id, title, state, relation }) => {
    const item = row(`#/tasks/${id}`, title, facts(RELATIONS[relation] ?? words(relation), id === current && 'this task'), taskBadge({ status: state }));
    if (id === current) item.firstElementChild?.setAttribute('aria-current', 'page');
    return item;
  };
  return thread.length > 1 && card('Thread', null, h('ol', 'rows thread', thread.map(threadRow)));
}

/** @param {Drift} drift */
export function driftCard({ changed, deleted, diffChanged }) {
  const rows = [
    ...changed.map((path) => h('li', {}, badge('changed', 'warn'), h('code', {}, plainName(path)))),
    ...deleted.map((path) => h('li', {}, badge('deleted', 'bad'), h('code', {}, plainName(path)))),
    diffChanged && h('li', {}, badge('changed', 'warn'), 'The diff'),
  ].filter(Boolean);
  return rows.length > 0 && card('Changed since it was asked', null, h('ul', 'changes drift padded', rows));
}
