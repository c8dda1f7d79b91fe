// One session: how it stands, the ways to steer it, its workers and its record.

import { digest, get, post, remove } from '../api.js';
import { setGoal } from '../ask.js';
import { badge, button, card, field, heading, webLink } from '../controls.js';
import { confirmed, formDialog } from '../dialogs.js';
import { draw, h } from '../dom.js';
import { count, facts, words } from '../format.js';
import { notify } from '../notices.js';
import { place, row, sessionBadge } from './rows.js';
import { transcript } from './transcript.js';

/** @import { SessionDetail, View, Worker } from '../types.js' */

/** @type {Record<string, string>} */
const ACCESS = { task: 'Has its task’s repository', unbound: 'Not admitted', admitted: 'Has all approved folders', unattributed: 'Calls that named no chat', judge: 'Judges a goal' };
/** @type {Record<string, string>} */
const WORKER_TONES = { invited: 'busy', active: 'busy', waking: 'busy', finished: 'good', failed: 'bad' };

/**
 * @param {{ id: string }} session
 * @param {string} label
 * @param {string} action
 */
export const steerButton = ({ id }, label, action) => button(label, () => post(`/v1/sessions/${id}/steer`, { action }));

/** @param {SessionDetail} session */
function say({ id }) {
  const dialog = crypto.randomUUID();
  formDialog('Say something to the chat', 'Send', field('Message', h('textarea', { name: 'text', rows: 4, required: true })), async (value) => {
    await post(`/v1/sessions/${id}/steer`, { action: 'say', text: value('text') }, await digest(dialog + value('text')));
    notify('The chat gets it with its next tool result, or as its next message.');
  });
}

/**
 * What stopping a session would end now.
 * @param {string} id
 */
async function consequencesOfStop(id) {
  /** @type {SessionDetail} */
  const { job, openTask, workers, moving, waiting } = await get(`/v1/sessions/${id}`);
  const task = job?.task ?? openTask;
  const awake = workers.filter((worker) => WORKER_TONES[worker.state] === 'busy').length;
  return [
    task && `cancels the ${job ? 'job' : 'task'} “${(await get(`/v1/tasks/${task}`)).task.title}”`,
    awake > 0 && `dismisses ${count(awake, 'worker')}`,
    moving && 'gives up the move to a fresh chat',
    waiting > 0 && `drops ${count(waiting, 'waiting message')}`,
    'ends any command that the chat is running',
  ].filter((consequence) => typeof consequence === 'string');
}

/**
 * Stop or Block, which asks first.
 * @param {SessionDetail} session
 * @param {string} label
 */
const endButton = ({ id }, label) =>
  button(label, async () => {
    const consequences = new Intl.ListFormat('en').format(await consequencesOfStop(id));
    const after = label === 'Block' ? ' The chat can then use no tool until you admit it.' : '';
    if (!(await confirmed(`${label} this session?`, `This ${consequences}. Files that it has changed stay as they are.${after}`, label))) return;
    await post(`/v1/sessions/${id}/steer`, { action: label.toLowerCase() });
  });

/** @param {SessionDetail} session */
async function deleteSession({ id, title }) {
  const consequence = `The record of “${title}” and of any workers is deleted for good. Its tasks and your files stay, but Handoff can no longer undo its changes.`;
  if (!(await confirmed('Delete this session?', consequence, 'Delete'))) return;
  await remove(`/v1/sessions/${id}`);
  location.replace('#/sessions');
  notify('Deleted.');
}

/** @param {SessionDetail} session */
function controls(session) {
  const isChat = !session.prime && session.access !== 'unattributed';
  return [
    (session.blocked || session.access === 'unbound') && steerButton(session, 'Admit', 'admit'),
    isChat && !session.blocked && [
      button('Say', () => say(session), { class: 'primary' }),
      !session.job && button('Goal', () => setGoal(session)),
      session.moving ? steerButton(session, 'Cancel the move', 'cancelMove') : steerButton(session, 'Compact', 'compact'),
      session.paused ? steerButton(session, 'Resume', 'resume') : session.atWork && steerButton(session, 'Pause', 'pause'),
    ],
    !session.prime && endButton(session, 'Stop'),
    !session.blocked && endButton(session, 'Block'),
    !session.atWork && !session.openTask && button('Delete', () => deleteSession(session)),
  ];
}

/** @param {SessionDetail} session */
function meter({ tokens, tokensAreLowerBound, compactAt, moves, moving, job, waiting, calls, errors }) {
  const used = `${tokensAreLowerBound ? 'At least' : 'About'} ${tokens.toLocaleString()} of ${compactAt.toLocaleString()} tokens`;
  const progress = job && h('a', { href: `#/tasks/${job.task}` }, `${job.mode === 'once' ? 'Job' : words(job.mode)}: turn ${job.turns} of ${job.mostTurns}${job.judging ? ', being judged' : ''}`);
  return h('div', 'card padded',
    h('div', 'head wraps', h('strong', {}, used),
      facts(progress, moving && `Moving to a fresh chat: ${moving}`, waiting > 0 && `${count(waiting, 'message')} waiting`,
        moves > 0 && `Compacted ${count(moves, 'time')}`, count(calls, 'call'), errors > 0 && count(errors, 'error'))),
    h('progress', { value: tokens, max: compactAt, 'aria-label': 'Tokens used before the move to a fresh chat' }));
}

/** @param {Worker} worker */
const workerRow = ({ id, label, state, result, reason, recording }) =>
  row(`#/sessions/${recording}`, label || id, facts(id, reason && words(reason), result), badge(words(state), WORKER_TONES[state] ?? 'idle'));

/**
 * @param {string} id
 * @returns {View}
 */
export function sessionView(id) {
  const [title, actions, state, record] = [heading('Session'), h('div', 'actions'), h('div', 'stack'), transcript(id)];
  const element = h('div', 'stack', h('div', 'head wraps', title, actions), state, record.element);

  async function refresh() {
    /** @type {[SessionDetail, void]} */
    const [session] = await Promise.all([get(`/v1/sessions/${id}`), record.refresh()]);
    const { access, blocked, moving, paused, atWork, openTask, job, prime, task, workers } = session;
    draw(title, session.title, () => h('bdi', {}, session.title));
    draw(actions, [access, blocked, Boolean(moving), paused, atWork, openTask, Boolean(job)], () => controls(session));
    draw(state, session, () => [
      h('div', 'actions', paused && !blocked ? badge('Paused', 'warn') : sessionBadge(session),
        facts(place(session.workspace), ACCESS[access], prime && h('a', { href: `#/sessions/${prime}` }, 'Main session'),
          task && h('a', { href: `#/tasks/${task}` }, 'Latest task'), webLink(session.chatUrl, 'Chat'))),
      meter(session),
      workers.length > 0 && card('Workers', null, h('ul', 'rows', workers.map(workerRow))),
    ]);
  }

  return { title: 'Session', element, refresh };
}
