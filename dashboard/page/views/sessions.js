// The sessions, latest first.

import { queryInAddress, replaceQuery } from '../address.js';
import { get } from '../api.js';
import { empty, heading, lookAgain } from '../controls.js';
import { draw, drawList, h } from '../dom.js';
import { sessionRow } from './rows.js';

/** @import { Session, View } from '../types.js' */

const MOST = 100;

/** @returns {View} */
export function sessionsView() {
  const value = queryInAddress().get('q') ?? '';
  const wordsBox = h('input', { type: 'search', value, 'aria-label': 'Search sessions', placeholder: 'Search messages, calls and results' });
  wordsBox.addEventListener('input', () => {
    replaceQuery({ q: wordsBox.value });
    lookAgain();
  });
  const [list, foot] = [h('ul', 'rows'), h('div')];
  const element = h('div', 'stack', h('div', 'head', heading('Sessions')), h('div', 'card', h('div', { class: 'filters', role: 'search' }, wordsBox), list, foot));

  async function refresh() {
    const query = wordsBox.value.trim();
    /** @type {Session[]} */
    const sessions = await get('/v1/sessions', { query, limit: MOST });
    drawList(list, sessions, sessionRow);
    draw(foot, [sessions.length, query], () => {
      if (sessions.length) return sessions.length === MOST && h('p', 'muted padded', 'Search to find older sessions.');
      if (query) return empty('No session matches', 'Try fewer words.');
      return empty('No sessions yet', 'A session records what a chat does in your folders. Approve a folder in Settings, then ask with New task.');
    });
  }

  return { title: 'Sessions', element, refresh };
}
