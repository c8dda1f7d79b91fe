// What came with an answer: a review's findings, and returned files.

import { codeBlock } from '../code.js';
import { badge, card } from '../controls.js';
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

/**
 * @param {string} id
 * @param {ReturnedFile[]} files
 * @param {string} source the answer or addendum that has them
 */
export const returnedFilesCard = (id, files, source) =>
  card(`${source}: ${count(files.length, 'file')}`, files.some((file) => !file.problem) && h('code', {}, `handoff show ${id} --save DIR`),
    h('ul', 'rows', files.map(({ name, size: bytes = 0, problem }) =>
      h('li', 'row', h('code', {}, plainName(name)), h('span', 'muted', problem ?? size(bytes))))));
