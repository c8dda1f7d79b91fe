// What needs the user, what is under way, and whether everything works.

import { get, post } from '../api.js';
import { newTask } from '../ask.js';
import { button, card, empty, heading } from '../controls.js';
import { draw, drawList, h } from '../dom.js';
import { capitalised, count, sentence, time } from '../format.js';
import { health } from './health.js';
import { hasFailed, remedies } from './remedies.js';
import { sessionRow, taskRow } from './rows.js';
import { steerButton } from './session.js';
import { valueOf } from './settings.js';

/** @import { Child } from '../dom.js' */
/** @import { Activity, Check, Session, Status, Task, View } from '../types.js' */

/**
 * @param {string} detail
 * @param {string} action
 * @param {Child} subject
 * @param {Child} buttons
 * @param {string} [task] the task that the buttons act on
 */
const need = (detail, action, subject = null, buttons = null, task = undefined) =>
  h('div', 'need', h('div', {}, h('strong', {}, sentence(detail)), action && h('p', {}, sentence(action, task)), subject && h('p', 'muted', subject)), h('div', 'actions', buttons));

/** @param {{ task: string } | { until?: string }} which */
const dismiss = (which) => () => post('/v1/activity/dismiss', which);

/** @param {Activity} activity */
function allFailures({ needUser, failures }) {
  const shown = needUser.filter(hasFailed);
  const more = failures - shown.length;
  return failures > 1 && h('div', 'all-failures', h('p', 'muted', more > 0 && `${count(more, 'earlier failure')} will show as you deal with these.`),
    button(`Dismiss all ${failures.toLocaleString()} failures`, dismiss({ until: shown[0]?.finishedAt }), { class: 'quiet' }));
}

/**
 * @param {Status} status
 * @param {Task[]} tasks
 * @param {Session[]} unadmitted
 */
function needs({ blocked, connector, warnings }, tasks, unadmitted) {
  const isShared = (/** @type {Task} */ task) => task.status === 'QUEUED' && task.reason === blocked?.reason;
  const ofTasks = [...Map.groupBy(tasks, (task) => (isShared(task) ? 'all' : task.taskId)).values()].map(([task, ...others]) => {
    const subject = [h('a', { href: `#/tasks/${task.taskId}` }, h('bdi', {}, task.title)), others.length > 0 && ` and ${count(others.length, 'other')}`, task.finishedAt && [' · ', time(task.finishedAt)]];
    const clear = hasFailed(task) && button('Dismiss', dismiss({ task: task.taskId }), { 'aria-label': `Dismiss ${task.title}` });
    return need(task.detail ?? 'This task failed.', task.action ?? '', subject, [remedies(task), clear], task.taskId);
  });
  const told = new Set([...tasks.filter((task) => !task.finishedAt).map((task) => task.reason), 'RATE_LIMITED']);
  const general = [blocked, connector.problem, connector.tunnel.problem].map((problem) => {
    if (!problem || told.has(problem.reason)) return null;
    told.add(problem.reason);
    return need(problem.detail, problem.action, null, problem.reason === 'ACCOUNT_WARNING' && button('Resume sending', () => post('/v1/resume')));
  });
  const ofSessions = unadmitted.map((session) =>
    need('A chat that was begun by hand asks for your folders.', 'Admit it only if you began it: it gets every approved folder.',
      [h('a', { href: `#/sessions/${session.id}` }, h('bdi', {}, session.title)), ` · ${session.id} · `, time(session.updatedAt)],
      [steerButton(session, 'Admit', 'admit'), steerButton(session, 'Block', 'block')]));
  const stale = connector.needsRefresh && need('ChatGPT has an old list of tools.', 'Open the app at chatgpt.com/plugins and press Refresh.');
  return [...ofTasks, ...general, ...ofSessions, stale, ...warnings.map((warning) => need(warning, ''))].filter(Boolean);
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} note
 */
const figure = (label, value, note) => h('div', 'figure', h('span', 'muted', label), h('strong', {}, value), h('span', 'muted', note));

/**
 * Says of the tunnel what its check says. Handoff's own is off when the user runs theirs.
 * @param {Check[]} checks
 * @param {Status} status
 */
function tunnelNote(checks, { connector }) {
  if (connector.tunnel.state !== 'off') return `tunnel ${connector.tunnel.state}`;
  if (checks.find((check) => check.name === 'tunnel')?.verdict === 'skip') return 'no tunnel in use';
  return connector.lastContact ? 'your own tunnel, not checked' : 'no tunnel is set up';
}

/**
 * @param {Status} status
 * @param {string | undefined} pausedUntil
 * @param {HTMLElement} tunnel
 */
function figures(status, pausedUntil, tunnel) {
  const backend = valueOf(status, 'chat.backend');
  return [
    figure('Running', String(status.running), `up to ${count(status.workers, 'chat')} at once`),
    figure('Queued', status.queued.toLocaleString(), status.blocked ? 'held up' : 'not yet sent'),
    pausedUntil ? figure('Back-off', time(pausedUntil), 'is when sending resumes') : figure('Back-off', 'None', 'no rate limit'),
    figure('Backend', { api: 'API', macos: 'macOS' }[backend] ?? capitalised(backend), tunnel),
  ];
}

/** @returns {View} */
export function nowView() {
  const [top, numbers, idle, tunnel] = [h('div'), h('div', 'figures'), h('div'), h('span')];
  const [tasks, chats, finished] = [h('ul', 'rows'), h('ul', 'rows'), h('ul', 'rows')];
  const lately = card('Recently finished', h('a', { href: '#/tasks' }, 'All tasks'), finished);
  const checks = health((found, status) => (tunnel.textContent = tunnelNote(found, status)));
  const element = h('div', 'stack',
    h('div', 'head', heading('Now'), button('New task', newTask, { class: 'primary' })),
    top,
    checks.warning,
    numbers,
    h('div', 'split', h('div', 'stack', card('In progress', null, tasks, chats, idle), lately), checks.element));

  /** @param {Promise<Status>} loading */
  async function refresh(loading) {
    /** @type {[Status, Activity, Session[], Task[]]} */
    const [status, activity, sessions, latest] = await Promise.all([loading, get('/v1/activity'), get('/v1/sessions', { limit: 100 }), get('/v1/search', { limit: 20 })]);
    const unadmitted = sessions.filter((session) => session.awaitsAdmission);
    const { blocked, connector, warnings } = status;
    draw(top, [blocked, connector.problem, connector.tunnel, connector.needsRefresh, warnings, activity.needUser, activity.failures, unadmitted], () => {
      const all = needs(status, activity.needUser, unadmitted);
      return all.length ? h('section', 'card attention', h('div', 'head', h('h2', {}, 'Needs you')), all, allFailures(activity)) : h('p', 'strip good', 'No task or chat is waiting for you.');
    });
    draw(numbers, [status, activity.pausedUntil], () => figures(status, activity.pausedUntil, tunnel));
    const atWork = sessions.filter((session) => session.atWork);
    drawList(tasks, activity.open, taskRow);
    drawList(chats, atWork, sessionRow);
    const hidden = status.queued + status.running - activity.open.length;
    const isIdle = activity.open.length + atWork.length === 0;
    draw(idle, [isIdle, hidden], () =>
      isIdle ? empty('Nothing is under way', 'Ask from your coding agent, or with New task.') : hidden > 0 && h('p', 'muted padded', `${count(hidden, 'more task')} waiting`));
    const done = latest.filter((task) => task.finishedAt).slice(0, 5);
    drawList(finished, done, taskRow);
    lately.hidden = done.length === 0;
    checks.refresh(status);
  }

  return { title: 'Now', element, refresh };
}
