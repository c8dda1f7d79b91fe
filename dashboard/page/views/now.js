// What needs the user, what is under way, and whether each hop works.

import { get, post } from '../api.js';
import { newTask } from '../ask.js';
import { badge, button, card, empty, heading, messageOf } from '../controls.js';
import { draw, drawList, h } from '../dom.js';
import { capitalised, count, sentence, time } from '../format.js';
import { sessionRow, taskRow } from './rows.js';
import { steerButton } from './session.js';
import { valueOf } from './settings.js';
import { remedies } from './task.js';

/** @import { Child } from '../dom.js' */
/** @import { Activity, Check, Session, Status, Task, View } from '../types.js' */

/** @type {Record<string, [label: string, tone: string]>} */
const VERDICTS = { ok: ['OK', 'good'], warn: ['Warning', 'warn'], fail: ['Failed', 'bad'], skip: ['Skipped', 'idle'] };

/**
 * A check looks at ChatGPT's page, so it is kept until something suggests another result.
 * @type {{ cause: string, result: Promise<{ at: string, checks: Check[] }> } | undefined}
 */
let health;

/**
 * @param {string} detail
 * @param {string} action
 * @param {Child} subject
 * @param {Child} buttons
 */
const need = (detail, action, subject = null, buttons = null) =>
  h('div', 'need', h('div', {}, h('strong', {}, sentence(detail)), action && h('p', {}, sentence(action)), subject && h('p', 'muted', subject)), h('div', 'actions', buttons));

/**
 * @param {Status} status
 * @param {Task[]} tasks
 * @param {Session[]} knocking
 */
function needs({ blocked, connector, warnings }, tasks, knocking) {
  const isShared = (/** @type {Task} */ task) => task.status === 'QUEUED' && task.reason === blocked?.reason;
  const ofTasks = [...Map.groupBy(tasks, (task) => (isShared(task) ? 'all' : task.taskId)).values()].map(([task, ...others]) => {
    const subject = [h('a', { href: `#/tasks/${task.taskId}` }, h('bdi', {}, task.title)), others.length > 0 && ` and ${count(others.length, 'other')}`];
    return need(task.detail ?? '', task.action ?? '', subject, remedies(task));
  });
  const told = new Set([...tasks.map((task) => task.reason), 'RATE_LIMITED']);
  const general = [blocked, connector.problem, connector.tunnel.problem].map((problem) => {
    if (!problem || told.has(problem.reason)) return null;
    told.add(problem.reason);
    return need(problem.detail, problem.action, null, problem.reason === 'ACCOUNT_WARNING' && button('Resume sending', () => post('/v1/resume')));
  });
  const ofSessions = knocking.map((session) =>
    need('A chat that was begun by hand asks for your folders.', 'Admit it only if you began it: it gets every approved folder.',
      [h('a', { href: `#/sessions/${session.id}` }, h('bdi', {}, session.title)), ` · ${session.id} · `, time(session.updatedAt)],
      [steerButton(session, 'Admit', 'admit'), steerButton(session, 'Block', 'block')]));
  const stale = connector.needsRefresh && need('ChatGPT has an old list of tools.', 'Open the app at chatgpt.com/plugins and press Refresh.');
  return [...ofTasks, ...general, ...ofSessions, stale, ...warnings.map((warning) => need(warning, ''))].filter(Boolean);
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {string} note
 */
const figure = (label, value, note) => h('div', 'figure', h('span', 'muted', label), h('strong', {}, value), h('span', 'muted', note));

/**
 * @param {Status} status
 * @param {string | undefined} pausedUntil
 */
function figures(status, pausedUntil) {
  const backend = valueOf(status, 'chat.backend');
  return [
    figure('Running', String(status.running), `${count(status.workers, 'worker')} at most`),
    figure('Queued', status.queued.toLocaleString(), status.blocked ? 'held up' : 'not yet sent'),
    pausedUntil ? figure('Back-off', time(pausedUntil), 'is when sending resumes') : figure('Back-off', 'None', 'no rate limit'),
    figure('Backend', { api: 'API', macos: 'macOS' }[backend] ?? capitalised(backend), `tunnel ${status.connector.tunnel.state}`),
  ];
}

/** @param {string} name */
const hopName = (name) => ({ chatgpt: 'ChatGPT', api: 'API' })[name] ?? capitalised(name);

/** @param {Check} check */
function checkRow({ name, verdict, detail, fix }) {
  const [label, tone] = VERDICTS[verdict];
  return h('li', 'check', h('div', 'head', h('strong', {}, hopName(name)), badge(label, tone)), h('p', 'muted', sentence(detail)), fix && h('p', {}, sentence(fix)));
}

/** @returns {View} */
export function nowView() {
  const [top, broken, numbers, idle, hops] = [h('div'), h('div'), h('div', 'figures'), h('div'), h('div')];
  const [tasks, chats, finished] = [h('ul', 'rows'), h('ul', 'rows'), h('ul', 'rows')];
  const lately = card('Recently finished', h('a', { href: '#/tasks' }, 'All tasks'), finished);

  /** @param {string} cause */
  async function showHealth(cause) {
    if (health?.cause !== cause) {
      health = { cause, result: post('/page/health').then((checks) => ({ checks, at: new Date().toISOString() })) };
      draw(hops, 'checking', () => h('p', 'muted padded', 'Checking each hop…'));
    }
    const asked = health;
    try {
      const { checks, at } = await asked.result;
      if (asked !== health) return;
      draw(hops, at, () => [h('ul', 'rows', checks.map(checkRow)), h('p', 'muted padded', 'Checked at ', time(at))]);
      const failed = checks.filter((check) => check.verdict === 'fail').map((check) => hopName(check.name));
      draw(broken, failed, () => failed.length > 0 && h('p', 'strip warn', `Not working: ${failed.join(', ')}. Health, below, has the fix.`));
    } catch (error) {
      if (asked !== health) return;
      health = undefined;
      draw(hops, 'failed', () => h('p', 'padded', sentence(messageOf(error))));
    }
  }

  const checkAgain = button('Check again', () => void (health = undefined), { class: 'quiet' });
  const element = h('div', 'stack',
    h('div', 'head', heading('Now'), button('New task', newTask, { class: 'primary' })),
    top,
    broken,
    numbers,
    h('div', 'split', h('div', 'stack', card('In progress', null, tasks, chats, idle), lately), card('Health', checkAgain, hops)));

  /** @param {Promise<Status>} loading */
  async function refresh(loading) {
    /** @type {[Status, Activity, Session[], Task[]]} */
    const [status, activity, sessions, latest] = await Promise.all([loading, get('/v1/activity'), get('/v1/sessions', { limit: 100 }), get('/v1/search', { limit: 20 })]);
    const knocking = sessions.filter((session) => session.awaitsAdmission);
    const { blocked, connector, warnings } = status;
    draw(top, [blocked, connector.problem, connector.tunnel, connector.needsRefresh, warnings, activity.needUser, knocking], () => {
      const all = needs(status, activity.needUser, knocking);
      return all.length ? h('section', 'card attention', h('div', 'head', h('h2', {}, 'Needs you')), all) : h('p', 'strip good', 'No task or chat is waiting for you.');
    });
    draw(numbers, [status, activity.pausedUntil], () => figures(status, activity.pausedUntil));
    const atWork = sessions.filter((session) => session.atWork);
    drawList(tasks, activity.open, taskRow);
    drawList(chats, atWork, sessionRow);
    const hidden = status.queued + status.running - activity.open.length;
    const isIdle = activity.open.length + atWork.length === 0;
    draw(idle, [isIdle, hidden], () =>
      isIdle ? empty('Nothing is under way', 'Ask from your IDE, with `handoff ask`, or with New task.') : hidden > 0 && h('p', 'muted padded', `${count(hidden, 'more task')} waiting`));
    const done = latest.filter((task) => task.finishedAt).slice(0, 5);
    drawList(finished, done, taskRow);
    lately.hidden = done.length === 0;
    showHealth(JSON.stringify([status.daemon.pid, blocked?.reason, connector.problem?.reason, connector.tunnel.state, warnings, valueOf(status, 'chat.backend')]));
  }

  return { title: 'Now', element, refresh };
}
