// Times, sizes and names, as a person reads them.

import { controlFor } from './commands.js';
import { h } from './dom.js';

const dayAndTime = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
const timeOnly = new Intl.DateTimeFormat(undefined, { hour: 'numeric', minute: '2-digit' });

/** @param {string} at */
export function time(at) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return h('time', { datetime: at, title: at }, (isToday ? timeOnly : dayAndTime).format(date));
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.round(Math.max(milliseconds, 0) / 1000);
  if (seconds < 10) return `${(Math.max(milliseconds, 0) / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return seconds % 60 ? `${minutes} min ${seconds % 60} s` : `${minutes} min`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? '' : 's'}`;

/** @param {number} bytes */
export const size = (bytes) => (bytes < 1024 ? count(bytes, 'byte') : `${Math.round(bytes / 1024).toLocaleString()} KiB`);

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} name such as `TIMED_OUT` */
export const words = (name) => capitalised(name.toLowerCase().replaceAll('_', ' ').replace(/^api\b/, 'API'));

/** @param {string} path */
export const lastPart = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

/**
 * One of the daemon's messages, which put code between backticks. A terminal command is replaced by the page's own control, if it has one.
 * @param {string} text
 * @param {string} [task] the task whose buttons are shown with the message
 * @returns {import('./dom.js').Children}
 */
export function sentence(text, task) {
  const parts = text.split(/`([^`]+)`/);
  return parts.map((part, index) => {
    if (index % 2 === 0) {
      const isBeforeControl = controlFor(parts[index + 1] ?? '');
      const prose = part.replace(/^ and paste its output/, ' and paste it');
      return isBeforeControl ? prose.replace(/\b(run|pass it to) $/, 'use ').replace(/\bRun $/, 'Use ') : prose;
    }
    const { label, link } = controlFor(part, task) ?? {};
    if (!label) return h('code', {}, part);
    const isInSentence = /[^.\s]\s*$/.test(parts[index - 1]);
    return [h('strong', {}, isInSentence ? label.replace(/^The /, 'the ') : label), link && [' on ', h('a', { href: link[0] }, link[1])]];
  });
}

/** @param {string} letter */
const speltOut = (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`;

/**
 * Spells out the characters that would show code or a name in another order than it has.
 * @param {string} text
 */
export const inTrueOrder = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, speltOut);

/** @param {string} name one that someone else chose */
export const plainName = (name) => inTrueOrder(name).replace(/\p{Cc}/gu, speltOut);

/** @param {import('./dom.js').Children} parts */
export const facts = (...parts) => h('span', 'facts', parts.filter(Boolean).map((part) => h('span', {}, part)));
