// The buttons that get a task moving again, or clear it away.

import { post, remove } from '../api.js';
import { goTo } from '../ask.js';
import { button, field } from '../controls.js';
import { confirmed, formDialog } from '../dialogs.js';
import { h } from '../dom.js';
import { plainName } from '../format.js';
import { notify } from '../notices.js';

/** @import { Task } from '../types.js' */

/** The reasons whose cause can be seen in ChatGPT's tab. */
const IN_THE_TAB = [
  'SESSION_NOT_READY', 'CHALLENGE', 'APPROVAL_NEEDED', 'DRAFT_IN_COMPOSER', 'DIALOG_IN_THE_WAY',
  'CHOICE_NEEDED', 'UNKNOWN_LAYOUT', 'TURN_SILENT', 'DELIVERY_UNKNOWN', 'ACCOUNT_WARNING',
];

/** @param {Task} task */
export const hasFailed = ({ status }) => ['FAILED', 'TIMED_OUT'].includes(status);

/**
 * @param {string} path
 * @param {boolean} whole
 */
async function copyToPaste(path, whole) {
  /** @type {{ text: string, attachByHand?: string[] }} */
  const { text, attachByHand } = await post(`${path}/paste`, { whole });
  await navigator.clipboard.writeText(text);
  const next = whole ? 'Then bring its reply back with Paste the answer.' : 'If that chat lacks the Handoff app, use Copy the whole task.';
  if (attachByHand) notify(`Copied. Paste it into ChatGPT, and attach these yourself: ${attachByHand.map(plainName).join(', ')}. ${next}`, 'warn', 'paste');
  else notify(`Copied. Paste it into ChatGPT. ${next}`, 'good', 'paste');
}

/** @param {string} path */
const pasteAnswer = (path) =>
  formDialog('Paste the answer', 'Save', field('ChatGPT’s reply', h('textarea', { name: 'answer', rows: 10, required: true })),
    (value) => post(`${path}/answer`, { result: value('answer') }), path);

/** @param {Task} task */
async function deleteTask({ taskId, title }) {
  const consequence = `“${title}” is deleted with its question, its answer, its copies of files and any turns. Your own files stay as they are. This cannot be undone.`;
  if (!(await confirmed('Delete this task?', consequence, 'Delete'))) return;
  /** @type {{ backups: string[] }} */
  const { backups } = await remove(`/v1/tasks/${taskId}`);
  if (location.hash === `#/tasks/${taskId}`) location.replace('#/tasks');
  if (backups.length) notify(`Deleted. These backups still hold it: ${backups.join(', ')}.`, 'warn');
  else notify('Deleted.');
}

/**
 * A button for each command that the task's next step names, and for what its status allows.
 * @param {Task} task
 * @param {boolean} isOwnPage the task's own page always offers Cancel or Delete
 */
export function remedies(task, isOwnPage = false) {
  const { taskId, reason = '', action = '', status, finishedAt } = task;
  const path = `/v1/tasks/${taskId}`;
  const suggests = (/** @type {string} */ command) => action.includes(`\`handoff ${command}`);
  const retry = (/** @type {boolean} */ manual) => async () => goTo((await post(`${path}/retry`, { manual })).task);
  const isByHand = reason === 'AWAITING_PASTE' || suggests('paste');
  return [
    (IN_THE_TAB.includes(reason) || (!reason && ['DISPATCHED', 'PROCESSING'].includes(status))) && button('Show its tab', () => post(`${path}/forward`)),
    isByHand && !finishedAt && [button('Copy the line to paste', () => copyToPaste(path, false)), button('Copy the whole task', () => copyToPaste(path, true))],
    suggests('recover') && button('Recover the reply', () => post(`${path}/recover`).then(() => goTo(task))),
    (isByHand || suggests('answer') || (isOwnPage && hasFailed(task))) && button('Paste the answer', () => pasteAnswer(path)),
    reason === 'ACCOUNT_WARNING' && button('Resume sending', () => post('/v1/resume')),
    (hasFailed(task) || status === 'CANCELLED') && button('Retry', retry(false)),
    finishedAt && (isByHand || action.includes('--manual')) && button('Retry by hand', retry(true)),
    !finishedAt && (isOwnPage || suggests(`cancel ${taskId}`)) && button('Cancel', () => post(`${path}/cancel`)),
    finishedAt && (isOwnPage || suggests('rm')) && button('Delete', () => deleteTask(task)),
  ];
}
