// Signs in, shows the view that the address names, and keeps it up to date.

import { Refusal, enter, follow, get } from './api.js';
import { heading, messageOf, perform } from './controls.js';
import { closeDialogs } from './dialogs.js';
import { byId, draw, h } from './dom.js';
import { sentence } from './format.js';
import { nowView } from './views/now.js';
import { sessionView } from './views/session.js';
import { sessionsView } from './views/sessions.js';
import { change, settingsView, valueOf } from './views/settings.js';
import { taskView } from './views/task.js';
import { tasksView } from './views/tasks.js';

/** @import { Status, View } from './types.js' */

/** The pause between two live updates, since a busy chat can send many a second. */
const REST_MS = 150;

const main = byId('view');
const killSwitch = /** @type {HTMLInputElement} */ (byId('read-only'));

/** @type {{ view: View, isLoading: boolean, isStale: boolean } | undefined} */
let shown;
let isOnline = false;

/**
 * @param {string} text
 * @param {string} tone
 */
function showBanner(text, tone = 'warn') {
  draw(byId('banner'), text, () => text && h('p', tone, sentence(text)));
}

/**
 * @param {string} title
 * @param {string} text
 */
function showDeadEnd(title, text) {
  shown = undefined;
  closeDialogs();
  main.replaceChildren(h('div', 'empty alone', heading(title), h('p', {}, sentence(text))));
}

function viewAtAddress() {
  const [, section = '', id] = /^#\/(tasks|sessions|settings)(?:\/(\w+))?(?:\?|$)/.exec(location.hash) ?? [];
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.getAttribute('href') === `#/${section}` ? 'page' : null;
  if (section === 'tasks') return id ? taskView(id) : tasksView();
  if (section === 'sessions') return id ? sessionView(id) : sessionsView();
  return section === 'settings' ? settingsView() : nowView();
}

/** @returns {Promise<Status>} */
async function loadStatus() {
  const status = await get('/v1/status');
  const isReadOnly = valueOf(status, 'workbench.read_only') === 'true';
  if (!killSwitch.ariaBusy) killSwitch.checked = isReadOnly;
  killSwitch.disabled = !isOnline;
  if (isOnline) showBanner(isReadOnly ? 'Read-only: chats can change nothing and run no command.' : '');
  return status;
}

async function refresh() {
  const current = shown;
  if (!isOnline) return;
  if (!current) return void loadStatus().catch(() => {});
  current.isStale = true;
  if (current.isLoading) return;
  current.isLoading = true;
  while (current.isStale && current === shown) {
    current.isStale = false;
    const status = loadStatus();
    try {
      await Promise.all([status, current.view.refresh(status)]);
    } catch (error) {
      // Wait for the status, since its arrival would clear the banner.
      await status.catch(() => {});
      if (current !== shown) return;
      if (error instanceof Refusal && error.status === 404) showDeadEnd('Not found', error.message);
      else showBanner(messageOf(error), 'bad');
    }
    current.view.element.ariaBusy = null;
  }
  current.isLoading = false;
}

let [isResting, hasNews] = [false, false];

/** Limits how often the daemon's events refresh the page. The user's own actions refresh it at once. */
async function refreshThrottled() {
  hasNews = true;
  if (isResting) return;
  isResting = true;
  while (hasNews) {
    hasNews = false;
    await refresh();
    await new Promise((done) => setTimeout(done, REST_MS));
  }
  isResting = false;
}

function navigate() {
  closeDialogs();
  const view = viewAtAddress();
  shown = { view, isLoading: false, isStale: true };
  // The desktop tools know this window by the end of its title, and refuse it input.
  document.title = `${view.title} · Handoff dashboard`;
  view.element.ariaBusy = 'true';
  main.replaceChildren(view.element);
  for (const notice of byId('notices').querySelectorAll('.bad')) notice.remove();
  scrollTo(0, 0);
  main.querySelector('h1')?.focus({ preventScroll: true });
  refresh();
}

const ticketInAddress = () => /^#enter=(\w+)$/.exec(location.hash)?.[1];

async function run() {
  const ticket = ticketInAddress();
  let refusal = '';
  if (ticket) {
    history.replaceState(null, '', '#/');
    // A browser that is signed in already has no need of the ticket.
    await enter(ticket).catch((error) => (refusal = messageOf(error)));
  }
  addEventListener('hashchange', () => ticketInAddress() && location.reload());
  addEventListener('hashchange', navigate);
  navigate();
  const signedOut = await follow({
    changed() {
      isOnline = true;
      refusal = '';
      refreshThrottled();
    },
    lost(why) {
      isOnline = false;
      killSwitch.disabled = true;
      showBanner(why, 'bad');
    },
  }).catch(messageOf);
  isOnline = false;
  killSwitch.disabled = true;
  removeEventListener('hashchange', navigate);
  showBanner('');
  byId('notices').replaceChildren();
  showDeadEnd('Signed out', refusal || signedOut);
  // Another tab may sign this browser in.
  addEventListener('storage', () => location.reload());
}

killSwitch.addEventListener('change', () =>
  perform(killSwitch, async () => {
    // It may be flipped again while it is being saved.
    for (let saved; saved !== killSwitch.checked; ) {
      saved = killSwitch.checked;
      await change({ change: 'set', key: 'workbench.read_only', value: String(saved) });
    }
  }));
addEventListener('stale', refresh);
addEventListener('focus', refresh);
run();
