// What a task changed on disk, with its patch and the button that takes it back.

import { get, post } from '../api.js';
import { codeBlock } from '../code.js';
import { badge, button, card, fold } from '../controls.js';
import { h } from '../dom.js';
import { lastPart, plainName, sentence } from '../format.js';
import { notify } from '../notices.js';

/** @import { Changes, FileChange } from '../types.js' */

const MAX_ROWS = 200;
const LONGEST_PATCH = 2_000_000;
const TONES = { added: 'good', changed: 'idle', deleted: 'bad' };

/** @param {{ work?: string, patch?: string }} request */
export async function undo(request) {
  /** @type {{ files: string[], withoutCopy?: string[] }} */
  const { files, withoutCopy } = await post('/v1/undo', request);
  const names = (/** @type {string[]} */ paths) =>
    paths.length > 5 ? `${paths.length} files` : paths.map((path) => plainName(lastPart(path))).join(', ');
  if (withoutCopy) notify(`Restored ${names(files)}. These have no copy, and stay as they are: ${names(withoutCopy)}.`, 'warn', 'undo');
  else notify(`Restored ${names(files)}.`, 'good', 'undo');
}

/** @param {FileChange} file */
function row({ path, change, lines, ignored, hasCopy }) {
  const extent = lines ? `+${lines.added} −${lines.removed}` : hasCopy ? 'binary' : 'no copy';
  return h('li', {}, badge(change, TONES[change]), h('code', {}, plainName(path)), h('span', 'muted', extent, ignored && ', ignored by git'));
}

/** @param {string} id */
async function patchBlock(id) {
  const bytes = atob((await get(`/v1/changes/${id}/patch`)).base64);
  const text = new TextDecoder().decode(Uint8Array.from(bytes.slice(0, LONGEST_PATCH), (byte) => byte.charCodeAt(0)));
  return [
    codeBlock(text.replace(/^GIT binary patch\n[^]*?(?=^diff --git |(?![^]))/gm, 'Binary file\n'), 'diff'),
    bytes.length > LONGEST_PATCH && h('p', 'muted', 'Only the start of this patch is shown.'),
  ];
}

/**
 * @param {string} id
 * @param {Changes} changes
 */
export function changesCard(id, { files, leftOut, undoneBy, warnings = [], problem }) {
  const action = undoneBy
    ? h('div', 'actions', badge('Undone', 'idle'), button('Bring them back', () => undo({ work: undoneBy })))
    : files.length > 0 && button('Undo all changes', () => undo({ work: id }));
  const notes = [
    files.length === 0 && !problem && 'No file was changed.',
    files.length > MAX_ROWS && `And ${files.length - MAX_ROWS} more.`,
    leftOut && `Not in the snapshots: ${leftOut.map(({ path }) => plainName(path)).join(', ')}.`,
    ...warnings,
    problem,
  ];
  return card('Changed files', action,
    h('div', 'padded', files.length > 0 && h('ul', 'changes', files.slice(0, MAX_ROWS).map(row)), notes.map((note) => note && h('p', 'muted', sentence(note)))),
    files.length > 0 && fold('Diff', () => patchBlock(id)));
}
