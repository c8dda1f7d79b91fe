// The page's state, and its connection to the server.

/** @import { Duration, Part, Selection, Settings, SidebarRow, Turn, View, WrongInputKind } from './types.js' */

/** The server's first three pushes fill this in before anything is drawn. `atLoad` never changes. */
export const site = /** @type {{ settings: Settings, atLoad: Settings, sidebar: SidebarRow[], view: View }} */ ({});

export const socket = new WebSocket(
  `ws://${location.host}/socket?path=${encodeURIComponent(location.pathname + location.search)}`,
);

export const redraws = new EventTarget();

export function redraw() {
  redraws.dispatchEvent(new Event('redraw'));
}

/** @param {{ type: string } & Record<string, unknown>} message */
export function report(message) {
  // Half an emoji would make the whole report unreadable.
  const json = JSON.stringify(message, (_, value) =>
    typeof value === 'string' ? value.toWellFormed() : value,
  );
  if (socket.readyState === WebSocket.OPEN) socket.send(json);
}

/**
 * @param {WrongInputKind} kind
 * @param {string} detail
 */
export function reportWrong(kind, detail) {
  report({ type: 'wrong', kind, detail: detail.slice(0, 200) });
}

let wakeUp = { at: Infinity, timer: 0 };

/**
 * Whether a delay is over. If it is not, the page is redrawn when it is.
 * @param {number} since
 * @param {Duration} delay
 */
export function hasElapsed(since, delay) {
  const LONGEST_TIMEOUT = 2 ** 31 - 1;
  const at = since + delay.secs * 1000 + delay.nanos / 1e6;
  const left = at - performance.now();
  if (left > 0 && at < wakeUp.at) {
    clearTimeout(wakeUp.timer);
    const wake = () => {
      wakeUp.at = Infinity;
      redraw();
    };
    wakeUp = { at, timer: window.setTimeout(wake, Math.min(Math.ceil(left), LONGEST_TIMEOUT)) };
  }
  return left <= 0;
}

/** @type {Part[] | undefined} */
let carriedText;

/**
 * Moves to another address without a page load.
 * @param {string} url
 * @param {Part[]} [carrying] Text that follows into the next composer.
 */
export function navigate(url, carrying) {
  history.pushState(null, '', url);
  carriedText = carrying;
  reopen();
}

export function reopen() {
  report({ type: 'open', path: location.pathname + location.search });
}

export function takeCarriedText() {
  const text = carriedText;
  carriedText = undefined;
  return text;
}

export function isShell() {
  return site.settings.layout === 'shell';
}

export function isGuest() {
  return site.settings.access !== 'signedIn';
}

/** @returns {Turn[]} */
export function shownTurns() {
  const { conversation, pending, kind, openedAt } = site.view;
  const hasLoaded = kind !== 'saved' || hasElapsed(openedAt, site.settings.historyDelay);
  const saved = hasLoaded && conversation ? conversation.turns : [];
  const { turnWindow, turnWindowScrolls } = site.settings;
  return pending ? [...saved, pending].slice(turnWindowScrolls ? 0 : -turnWindow) : saved;
}

export function isApprovalUp() {
  return shownTurns().some((turn) => turn.awaitsApproval);
}

/** @returns {Selection} */
export function selection() {
  site.view.loadedWith ??= site.settings;
  const ofNewChats = site.settings.pagesKeepSelection ? site.view.loadedWith : site.settings;
  const { model, effort } = site.view.picked ?? site.view.conversation?.selection ?? ofNewChats;
  return { model, effort };
}

export function currentMode() {
  return site.view.conversation?.mode ?? site.view.pickedMode ?? site.settings.newChatMode;
}

/** @param {string} slug */
export function modelLabel(slug) {
  return site.settings.models.find((model) => model.slug === slug)?.label ?? slug;
}
