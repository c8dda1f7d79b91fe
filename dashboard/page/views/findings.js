// What came with an answer: a review's findings, and returned files.

import { get } from '../api.js';
import { codeBlock } from '../code.js';
import { badge, button, card } from '../controls.js';
import { h } from '../dom.js';
import { count, inTrueOrder, plainName, size, words } from '../format.js';

/** @import { Finding, ReturnedFile } from '../types.js' */

/** @type {Record<string, [label: string, tone: string]>} */
const CHECKS = {
  matched: ['Code matches', 'good'],
  corrected: ['Location corrected', 'good'],
  ambiguous: ['Nearest of several matches', 'warn'],
  deleted: ['Deleted code', 'good'],
  not_found: ['Code not found', 'bad'],
  not_sent: ['Not checked: file not sent', 'warn'],
  outside: ['Outside the workspace', 'bad'],
};

/** @param {Finding} finding */
function findingItem({ severity, title, file, line, quote, detail, fix, check, claimed }) {
  const [label, tone] = CHECKS[check] ?? ['Not checked', 'warn'];
  return h('li', 'finding padded',
    h('div', 'actions', badge(words(severity ?? 'unrated'), 'idle'), badge(label, tone),
      file && h('code', {}, plainName(line ? `${file}:${line}` : file)),
      claimed && h('span', 'muted', `The model gave ${plainName(claimed)}.`)),
    h('strong', {}, h('bdi', {}, plainName(title))),
    quote && codeBlock(quote, file.split('.').at(-1)),
    detail && h('p', {}, inTrueOrder(detail)),
    fix && h('p', {}, `Fix: ${inTrueOrder(fix)}`));
}

/**
 * @param {Finding[]} findings
 * @param {string} source the answer or addendum that has them
 */
export const findingsCard = (findings, source) =>
  card(`${source}: ${count(findings.length, 'finding')}`, h('span', 'muted', 'checked against the files as they were sent'),
    findings.length > 0 && h('ul', 'rows', findings.map(findingItem)));

/** The browser must have begun the download before its address is given up. */
const DOWNLOAD_MS = 60_000;

/**
 * @param {string} id
 * @param {ReturnedFile} file
 */
async function save(id, { name, sha256 }) {
  const bytes = Uint8Array.from(atob((await get(`/v1/tasks/${id}/returned-files/${sha256}`)).data), (byte) => byte.charCodeAt(0));
  // With this type the browser saves the file and never shows it as a page.
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  h('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

/**
 * @param {string} id
 * @param {ReturnedFile[]} files
 * @param {string} source the answer or addendum that has them
 */
export const returnedFilesCard = (id, files, source) =>
  card(`${source}: ${count(files.length, 'file')}`, null,
    h('ul', 'rows', files.map((file) =>
      h('li', 'row', h('span', 'what', h('code', {}, plainName(file.name)), h('span', 'muted', file.problem ?? size(file.size ?? 0))),
        !file.problem && button('Save', () => save(id, file), { 'aria-label': `Save ${file.name}` })))));
