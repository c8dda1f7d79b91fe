// One task: where it stands, where its time went, what was asked and what came back.

import { get, post } from '../api.js';
import { followUp } from '../ask.js';
import { codeBlock } from '../code.js';
import { asTyped, button, card, copyButton, fold, heading, webLink } from '../controls.js';
import { draw, h } from '../dom.js';
import { duration, facts, plainName, sentence, size, time } from '../format.js';
import { markdown } from '../markdown.js';
import { changesCard } from './changes.js';
import { findingsCard, returnedFilesCard } from './findings.js';
import { driftCard, threadCard } from './history.js';
import { remedies } from './remedies.js';
import { kindOf, place, taskBadge } from './rows.js';

/** @import { Answer, Coverage, FileInfo, Question, Task, ThreadItem, View } from '../types.js' */

/** @type {Record<string, string>} */
const CONTEXT_NAMES = { objective: 'Objective', currentApproach: 'Current approach', guessedEncodings: 'Guessed encodings', constraints: 'Constraints', relevantFiles: 'Relevant files', gitDiff: 'Diff' };

/** How often the user has come back to this window. */
let returns = 0;
addEventListener('focus', () => (returns += 1));

/** @param {Task} task */
function timeline({ createdAt, dispatchedAt, processingAt, finishedAt }) {
  const starts = [['In the queue', createdAt], ['Until the model had it', dispatchedAt], ['The model at work', processingAt]];
  const reached = starts.flatMap(([name, at], stage) => (at ? [{ name, at, stage }] : []));
  const stretches = reached.map((stretch, index) => {
    const end = reached[index + 1]?.at ?? finishedAt;
    return { ...stretch, isOver: Boolean(end), length: Math.max((end ? Date.parse(end) : Date.now()) - Date.parse(stretch.at), 1) };
  });
  const parts = stretches.map(({ stage, length }) => {
    const part = h('span', `stage-${stage}`);
    part.style.flexGrow = String(length);
    return part;
  });
  const legend = stretches.map(({ name, at, stage, length, isOver }) =>
    h('li', {}, h('span', `dot stage-${stage}`), name, h('strong', {}, isOver ? duration(length) : ['since ', time(at)])));
  return card('Where the time went', null, h('div', 'padded', h('div', 'timeline', parts), h('ul', 'legend', legend)));
}

/**
 * @param {string} id
 * @param {FileInfo} file
 */
const fileFold = (id, { fileId, relativePath, size: bytes, mediaType, note }) =>
  fold([h('code', {}, plainName(relativePath)), h('span', 'muted', note ? `${size(bytes)}, ${note}` : size(bytes))], async () => {
    if (mediaType.startsWith('image/')) return h('p', 'muted', 'An image, which is not shown here.');
    const { text, partial } = await get(`/v1/tasks/${id}/files/${fileId}`);
    return [codeBlock(text, relativePath.split('.').at(-1)), partial && h('p', 'muted', 'Only the start of this file is shown.')];
  });

/** @param {Coverage} coverage */
function coverageCard({ summary, fetched, partlyFetched, notFetched, questionPages }) {
  const isComplete = !partlyFetched.length && !notFetched.length && !questionPages;
  const list = (/** @type {string} */ label, /** @type {string[]} */ paths) =>
    !isComplete && paths.length > 0 && fold(`${label} (${paths.length})`, () => codeBlock(paths.map(plainName).join('\n'), ''));
  return h('div', isComplete ? 'card' : 'card attention', h('p', 'padded', `The model ${summary}.`),
    list('Fetched', fetched),
    list('Partly fetched', partlyFetched.map(({ path, percent }) => `${path} (${percent}%)`)),
    list('Not fetched', notFetched));
}

/** @param {string} id */
async function questionCards(id) {
  /** @type {Question} */
  const { prompt, context, files, brief } = await get(`/v1/tasks/${id}/question`);
  const extras = Object.entries(context).filter(([name]) => name !== 'diffSource').map(([name, value]) =>
    fold(CONTEXT_NAMES[name] ?? name, () => codeBlock([value].flat().join('\n'), name === 'gitDiff' ? 'diff' : '')));
  if (brief?.goodAnswer) extras.push(fold('What a good answer holds', () => h('p', {}, brief.goodAnswer)));
  const instructions = brief?.projectInstructions;
  if (instructions) extras.push(fold(`Instructions from ${instructions.path}`, () => codeBlock(instructions.text, '')));
  return [
    card('Question', copyButton('Copy question', prompt), h('div', 'padded', asTyped(prompt)), extras),
    files.length > 0 && card('Files', h('span', 'muted', 'as they were sent'), files.map((file) => fileFold(id, file))),
  ];
}

/**
 * @param {string} id
 * @param {Answer} answer
 * @param {string} name
 */
async function answerCard(id, answer, name = 'Answer') {
  const { result, metadata, findings, returnedFiles } = answer;
  const prose = findings ? await post('/page/prose', answer) : result;
  const other = metadata?.other !== undefined && `Other metadata: ${JSON.stringify(metadata.other)}`;
  const summary = [metadata?.summary, metadata?.confidence && `Confidence: ${metadata.confidence}.`, other].filter(Boolean).join(' ');
  const text = card(name, copyButton(`Copy ${name.toLowerCase()}`, result), h('div', 'padded', summary && h('p', 'summary', summary), await markdown([prose])));
  return h('div', 'stack', findings && findingsCard(findings, name), text, returnedFiles && returnedFilesCard(id, returnedFiles, name));
}

/**
 * @param {Task} task
 * @param {string | undefined} session
 * @param {ThreadItem[]} thread
 */
function statusCards(task, session, thread) {
  const by = task.answeredBy;
  const link = (/** @type {string | undefined} */ id, /** @type {string} */ label) =>
    id && (!thread.length || thread.some((item) => item.id === id) ? h('a', { href: `#/tasks/${id}` }, label) : `${label} (deleted)`);
  return [
    h('div', 'actions', taskBadge(task),
      facts(place(task.workspace), kindOf(task), time(task.createdAt), by && [by.replyModel ?? by.model, by.effort].filter(Boolean).join(', '),
        h('code', {}, task.taskId), link(task.retryOf, 'First try'), link(task.followUpTo, 'Earlier question'),
        session && h('a', { href: `#/sessions/${session}` }, 'Session'), webLink(task.chatUrl, 'Chat'))),
    task.detail && h('div', 'card attention', h('div', 'need', h('div', {}, h('strong', {}, sentence(task.detail)), h('p', {}, sentence(task.action ?? '', task.taskId))))),
    task.addenda && h('p', 'card attention padded', 'More text came after this task had ended. The addenda below may correct any answer.'),
    by?.downgraded && h('p', 'card attention padded', 'A usage limit made ChatGPT answer with another model than the one selected.'),
    by?.warnings && h('p', 'card attention padded', by.warnings.join(' ')),
    task.coverage && coverageCard(task.coverage),
  ];
}

/**
 * @param {string} id
 * @returns {View}
 */
export function taskView(id) {
  const title = heading('Task');
  const [actions, state, times, answer, question] = [h('div', 'actions'), h('div', 'stack'), h('div'), h('div', 'stack'), h('div', 'stack')];
  const [changed, drifted, related] = [h('div'), h('div'), h('div')];
  const element = h('div', 'stack', h('div', 'head wraps', title, actions), state, drifted, answer, changed, related, question, times);
  let [answerShown, addendaShown] = [false, 0];
  /** @type {string | undefined} */
  let session;

  let driftCause = '';

  /**
   * Comparing reads every attached file, so it is done only when the task moves on or the user comes back to the window.
   * @param {Task} task
   */
  function showDrift({ status }) {
    const cause = `${status} ${returns}`;
    if (cause === driftCause) return;
    driftCause = cause;
    get(`/page/drift/${id}`).then((drift) => draw(drifted, drift, () => driftCard(drift)), () => (driftCause = ''));
  }

  async function refresh() {
    /** @type {Promise<{ task: Task, thread?: ThreadItem[], answer?: Answer }>} */
    const progress = get(`/v1/tasks/${id}`, { answer: !answerShown });
    const [{ task, thread = [] }, answered, asked, found] = await Promise.all([
      progress,
      progress.then((loaded) => loaded.answer && answerCard(id, loaded.answer)),
      !question.hasChildNodes() && questionCards(id),
      // It has none until a chat has fetched it.
      session ? undefined : get(`/v1/sessions/${id}`).catch(() => undefined),
    ]);
    session ??= found?.id;
    draw(title, task.title, () => h('bdi', {}, task.title));
    draw(actions, task, () => [
      remedies(task, true),
      task.status === 'COMPLETED' && button('Follow up', () => followUp(task), { class: 'primary' }),
    ]);
    draw(state, [task, session, thread], () => statusCards(task, session, thread));
    draw(related, thread, () => threadCard(id, thread));
    showDrift(task);
    // Listing the changes of an open task would take a snapshot after each of its calls.
    const changes = task.write && task.finishedAt && (await get(`/v1/changes/${id}`));
    draw(changed, changes, () => changes && changesCard(id, changes));
    draw(times, task, () => timeline(task));
    if (asked) draw(question, id, () => asked);
    if (answered && !answerShown) answer.prepend(answered);
    answerShown ||= Boolean(answered);
    for (const [index, addendum] of (task.addenda ?? []).entries()) {
      const added = index >= addendaShown && await answerCard(id, addendum, `Addendum ${index + 1}`);
      if (added && index === addendaShown) {
        answer.append(added);
        addendaShown += 1;
      }
    }
  }

  return { title: 'Task', element, refresh };
}
