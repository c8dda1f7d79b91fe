// A task and a session in one line each.

import { badge } from '../controls.js';
import { h } from '../dom.js';
import { count, duration, facts, lastPart, plainName, time, words } from '../format.js';

/** @import { Session, Task, Workspace } from '../types.js' */

/** @type {Record<string, string>} */
export const STATUS_TONES = {
  QUEUED: 'idle',
  DISPATCHING: 'busy',
  DISPATCHED: 'busy',
  PROCESSING: 'busy',
  WAITING_APPROVAL: 'warn',
  COMPLETED: 'good',
  FAILED: 'bad',
  TIMED_OUT: 'bad',
  CANCELLED: 'idle',
};

/** @param {{ status: string }} task */
export const taskBadge = ({ status }) => badge(words(status), STATUS_TONES[status] ?? 'idle');

/** @param {Session} session */
export function sessionBadge(session) {
  if (session.blocked) return badge('Blocked', 'bad');
  if (session.awaitsAdmission) return badge('Asks to be admitted', 'warn');
  return session.atWork || session.openTask ? badge('At work', 'busy') : badge('Idle', 'idle');
}

/**
 * A task with no type is stored as a second opinion, so that type says nothing.
 * @param {Task} task
 */
export const kindOf = ({ isJob, type }) => (isJob ? 'Job' : type !== 'second_opinion' && words(type));

/** @param {Workspace | undefined} workspace */
export const place = (workspace) =>
  workspace && plainName(lastPart(workspace.repository) + (workspace.branch ? ` on ${workspace.branch}` : ''));

/**
 * @param {string} href
 * @param {string} title
 * @param {import('../dom.js').Child} details
 * @param {HTMLElement} state
 */
export const row = (href, title, details, state) =>
  h('li', {}, h('a', { class: 'row', href }, h('span', 'what', h('bdi', 'title', title), details), state));

/** @param {Task} task */
function answerer({ status, answeredBy: by, via }) {
  if (status !== 'COMPLETED' || !by || via === 'pasted') return undefined;
  const choice = [by.replyModel ?? by.model, by.effort].filter(Boolean).join(' ');
  return plainName(choice ? `${choice} (${by.backend})` : by.backend);
}

/** @param {string} text */
const folded = (text) => text.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();

/**
 * Marks the words of a search in `text`, in any letter case and with or without accents.
 * @param {string} text
 * @param {string} search
 */
function marked(text, search) {
  const letters = text.match(/\P{M}\p{M}*|\p{M}+/gu) ?? [];
  const plain = letters.map(folded);
  // The index in `letters` of each code unit of `whole`.
  const [whole, owners] = [plain.join(''), plain.flatMap((letter, index) => Array(letter.length).fill(index))];
  const isMarked = letters.map(() => false);
  for (const word of folded(search).match(/[\p{L}\p{N}]+/gu) ?? []) {
    for (let at = whole.indexOf(word); at >= 0; at = whole.indexOf(word, at + word.length)) isMarked.fill(true, owners[at], owners[at + word.length - 1] + 1);
  }
  const starts = [...letters.keys()].filter((index) => isMarked[index] !== isMarked[index - 1]);
  return starts.map((start, run) => {
    const part = letters.slice(start, starts[run + 1]).join('');
    return isMarked[start] ? h('mark', {}, part) : part;
  });
}

/**
 * @param {Task} task
 * @param {string} search the words that found it
 */
export function taskRow(task, search = '') {
  const took = task.finishedAt && `took ${duration(Date.parse(task.finishedAt) - Date.parse(task.createdAt))}`;
  const position = task.queuePosition ? `number ${task.queuePosition} in the queue` : '';
  const details = facts(place(task.workspace), kindOf(task), time(task.createdAt), task.reason ? words(task.reason) : took || position, answerer(task), task.addenda && 'with addendum');
  const excerpt = task.excerpt && task.excerpt !== task.title && h('bdi', 'excerpt', marked(task.excerpt, search));
  return row(`#/tasks/${task.taskId}`, task.title, [excerpt, details], taskBadge(task));
}

/** @param {Session} session */
export function sessionRow(session) {
  const role = session.prime && (session.access === 'judge' ? 'Judge' : 'Worker');
  const details = facts(role, place(session.workspace), count(session.calls, 'call'), session.errors > 0 && count(session.errors, 'error'), time(session.updatedAt));
  return row(`#/sessions/${session.id}`, session.title, details, sessionBadge(session));
}
