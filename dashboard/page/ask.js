// The forms that make a task: a new one, a follow-up, and a session's goal.

import { get, post } from './api.js';
import { attachments, suggestFolders } from './attach.js';
import { field, select } from './controls.js';
import { formDialog } from './dialogs.js';
import { h } from './dom.js';
import { plainName, words } from './format.js';
import { notify } from './notices.js';

/** @import { SessionDetail, Settings, Task } from './types.js' */

export const TYPES = ['second_opinion', 'code_review', 'architecture_review', 'debug_analysis', 'research'];
const EFFORTS = ['instant', 'medium', 'high', 'extra_high', 'pro'];

/**
 * @param {string[]} names
 * @returns {[string, string][]}
 */
export const named = (names) => names.map((name) => [name, words(name)]);

/** @param {string} label */
const promptField = (label) => field(label, h('textarea', { name: 'prompt', rows: 6, required: true }));

const writeField = () => field('ChatGPT may', select({ name: 'write' }, [['', 'Only read'], ['yes', 'Change files']]));

/** Offers the folders of recent tasks, then the approved ones. */
async function folderField() {
  /** @type {[Task[], Settings]} */
  const [tasks, { roots }] = await Promise.all([get('/v1/search'), get('/page/settings').catch(() => ({ roots: [] }))]);
  const known = [...new Set([...tasks.map((task) => task.workspace.root), ...roots.map((root) => root.path)])];
  const input = h('input', { name: 'folder', required: true, value: known[0], placeholder: '~/project', spellcheck: 'false', autocomplete: 'off' });
  return { input, fields: [field('Folder', input), suggestFolders(input, known)] };
}

/**
 * @param {(name: string) => string} value
 * @param {Record<string, unknown>} rest
 */
async function ask(value, rest) {
  /** @type {{ task: Task, existing: boolean, notes: string[], masked: { place: string, kind: string }[], skipped: { path: string }[], guessedEncodings: { path: string, encoding: string }[] }} */
  const { task, existing, notes: told, masked, skipped, guessedEncodings } = await post('/page/ask', { prompt: value('prompt'), folder: value('folder'), patterns: [], ...rest });
  const notes = [
    ...told.map((note) => note.replace(/\.?$/, '.')),
    existing && 'The same question is still open.',
    masked.length && `Masked: ${masked.map(({ kind, place }) => `${kind} in ${plainName(place)}`).join(', ')}.`,
    skipped.length && `Left out: ${skipped.map(({ path }) => plainName(path)).join(', ')}.`,
    guessedEncodings.length && `Encoding guessed: ${guessedEncodings.map(({ path, encoding }) => `${encoding} for ${plainName(path)}`).join(', ')}.`,
  ].filter(Boolean);
  if (notes.length) notify(notes.join(' '), 'warn', 'Ask');
  return task;
}

/** @param {Task} task */
export function goTo(task) {
  location.hash = `#/tasks/${task.taskId}`;
}

export async function newTask() {
  const choices = h('div', 'columns',
    field('Type', select({ name: 'type' }, [['', 'Not set'], ...named(TYPES)])),
    field('Model', h('input', { name: 'model', placeholder: 'Default' })),
    field('Effort', select({ name: 'effort' }, [['', 'Default'], ...named(EFFORTS)])));
  const folder = await folderField();
  const files = attachments(() => folder.input.value);
  /** @param {(name: string) => string} value */
  const submit = async (value) => {
    const [type, model, effort] = ['type', 'model', 'effort'].map((name) => value(name).trim() || undefined);
    return ask(value, { ...(await files.read()), type, model, effort, write: Boolean(value('write')) }).then(goTo);
  };
  files.listenOn(formDialog('New task', 'Ask', [promptField('Question'), folder.fields, files.fields, writeField(), choices], submit, 'New task'));
}

/** @param {Task} task */
export function followUp(task) {
  // A task with no type is stored as a second opinion.
  const type = task.type === 'second_opinion' ? undefined : task.type;
  const files = attachments(() => task.workspace.root);
  files.listenOn(formDialog('Follow up in the same chat', 'Ask', [promptField('Question'), files.fields, writeField()], async (value) =>
    ask(value, { ...(await files.read()), folder: task.workspace.root, type, write: Boolean(value('write')), followUpTo: task.taskId }).then(goTo)));
}

/** @param {SessionDetail} session */
export async function setGoal({ id, workspace }) {
  const fields = [
    promptField('What to achieve'),
    !workspace && (await folderField()).fields,
    field('A command that succeeds when it is met; with none, a judge decides', h('input', { name: 'check', placeholder: 'cargo test' })),
    h('div', 'columns',
      field('Go on', select({ name: 'mode' }, [['goal', 'Until it is met'], ['loop', 'Until the turns are spent']])),
      field('Most turns', h('input', { name: 'turns', type: 'number', min: 1, max: 1000, placeholder: 'Default' }))),
  ];
  formDialog('Set a goal', 'Start', fields, (value) => {
    const job = { session: id, mode: value('mode'), check: value('check') || undefined, maxTurns: Number(value('turns')) || undefined };
    return ask(value, { folder: workspace?.root ?? value('folder'), job });
  });
}
