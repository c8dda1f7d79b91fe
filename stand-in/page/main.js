// Applies the server's pushes.

import { createApp, replaceDraft } from './app.js';
import { dropPending, receiveConversation, showLastingAddress } from './outbox.js';
import { typed } from './parts.js';
import { navigate, redraw, redraws, reopen, report, site, socket, takeCarriedText } from './state.js';
import { startWatchdog } from './watchdog.js';
/** @import { Opened, Push } from './types.js' */

const REWRITE_GAP_MS = 50;

function mountApp() {
  const app = createApp();
  document.body.append(app.element);
  redraws.addEventListener('redraw', () => {
    showLastingAddress();
    app.update();
  });
  addEventListener('popstate', reopen);
  startWatchdog();
}

/** @param {Opened} opened */
function showOpened(opened) {
  const isFirst = site.view === undefined;
  const view = { ...opened, openedAt: performance.now(), openedUrl: location.href };
  site.view = view;
  if (isFirst) mountApp();
  redraw();
  const carried = takeCarriedText();
  if (carried) replaceDraft(carried);
  opened.rewrites.forEach((path, index) => {
    setTimeout(
      () => site.view === view && history.replaceState(null, '', path),
      (index + 1) * REWRITE_GAP_MS,
    );
  });
}

/** @param {Push} push */
function applyPush(push) {
  switch (push.type) {
    case 'settings':
      site.settings = push.settings;
      site.atLoad ??= push.settings;
      if (site.view && push.settings.throttled) dropPending();
      return redraw();
    case 'sidebar':
      site.sidebar = push.rows;
      return redraw();
    case 'conversation':
      receiveConversation(push.conversation);
      return redraw();
    case 'opened':
      return showOpened(push);
    case 'typeDraft':
      return replaceDraft(push.text ? [typed(push.text)] : []);
    case 'navigate':
      return navigate(push.url);
    case 'ping':
      return report({ type: 'pong' });
  }
}

socket.addEventListener('message', (event) => applyPush(JSON.parse(event.data)));
