// Tasks and waiting times per day, as two small bar charts.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count, duration } from '../format.js';

/** @import { Day } from '../types.js' */

const DAYS = 30;
const HALF_A_DAY_MS = 12 * 60 * 60 * 1000;
const dayName = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

/** @returns {Promise<Day[]>} */
export function loadDays() {
  const midnight = new Date().setHours(0, 0, 0, 0);
  return get('/v1/days', { from: new Date(midnight - (DAYS - 1) * 2 * HALF_A_DAY_MS).toISOString(), days: DAYS });
}

/**
 * By its middle, as a change of the clocks shifts its start.
 * @param {Day} day
 */
const nameOf = (day) => dayName.format(Date.parse(day.start) + HALF_A_DAY_MS);

/**
 * @param {string} title
 * @param {Day[]} days
 * @param {(day: Day) => number} measure
 * @param {(value: number) => string} spell
 */
function chart(title, days, measure, spell) {
  const most = Math.max(...days.map(measure));
  const label = (/** @type {Day} */ day) => `${nameOf(day)}: ${spell(measure(day))}`;
  const bars = days.map((day) => {
    const bar = h('span');
    bar.style.height = `${most && (100 * measure(day)) / most}%`;
    return h('span', { title: label(day) }, bar);
  });
  return h('figure', 'card chart',
    h('figcaption', 'head', h('strong', {}, title), h('span', 'muted', most > 0 && `up to ${spell(most)}`)),
    h('div', { class: 'bars', role: 'img', 'aria-label': days.filter(measure).map(label).join('; ') || 'None' }, bars),
    h('div', 'head muted', h('span', {}, nameOf(days[0])), h('span', {}, 'Today')));
}

/** @param {Day[]} days */
export const plots = (days) =>
  days.some((day) => day.asked) && [
    chart('Tasks per day', days, (day) => day.asked, (asked) => count(asked, 'task')),
    chart('Mean wait for an answer', days, (day) => day.meanWaitMs ?? 0, duration),
  ];
