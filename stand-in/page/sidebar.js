// The list of saved conversations and the account's buttons.

import { label } from './labels.js';
import { el, onClick, region, wrap } from './markup.js';
import { createScrollWindow } from './scroll-window.js';
import { hasElapsed, isGuest, isShell, navigate, redraw, site } from './state.js';
import { STYLE } from './styles.js';
import { forbiddenButton } from './watchdog.js';
/** @import { Attributes, Child } from './markup.js' */
/** @import { SidebarRow } from './types.js' */

const SIDEBAR_ROW_HEIGHT = 48;
const SIDEBAR_PAGE = 28;

/**
 * @param {string} path
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function sidebarLink(path, attributes, ...children) {
  return onClick(el('a', { href: path, style: STYLE.sidebarLink, ...attributes }, ...children), () =>
    navigate(path),
  );
}

/** @param {SidebarRow} row */
function conversationRow({ id, path, title, mode }) {
  const badge = mode === 'work' && el('span', { style: `${STYLE.chip};margin:0 4px` }, label('work'));
  if (!isShell()) return sidebarLink(path, { class: '__menu-item' }, wrap(el('span', {}, title), badge));
  const content = wrap(el('span', { 'data-thread-title': true }, title), badge);
  const link = site.settings.sidebarRowsUnlinked ? content : sidebarLink(path, {}, content);
  return el('div', { role: 'listitem', 'data-sidebar-chatgpt-conversation-key': `chatgpt:conversation:${id}` }, link);
}

/** It has no text that a person sees, and no `aria-busy`. */
function loadingRow() {
  const shimmer = el('div', { 'aria-hidden': true, style: 'height:36px;background:#eee' });
  const name = el('span', { class: 'sr-only', style: `${STYLE.screenReaderOnly};top:0` }, 'Loading');
  return el('div', { role: 'listitem' }, el('div', { role: 'status', style: 'position:relative' }, name, shimmer));
}

/**
 * Counts the chats that have been fetched. More are asked for when the list's end is in view.
 * @param {HTMLElement} scroller
 */
function createSidebarPaging(scroller) {
  let fetched = SIDEBAR_PAGE;
  /** @type {number | null} */
  let askedAt = null;
  const askAtEnd = () => {
    const hasMore = !site.settings.sidebarWindow && site.sidebar.length > fetched;
    if (!hasMore || askedAt !== null || scroller.scrollHeight - scroller.scrollTop > scroller.clientHeight + 20) return;
    askedAt = performance.now();
    redraw();
  };
  scroller.addEventListener('scroll', askAtEnd);
  return () => {
    if (askedAt !== null && hasElapsed(askedAt, site.settings.sidebarPageDelay)) [fetched, askedAt] = [fetched + SIDEBAR_PAGE, null];
    if (site.sidebar.length > fetched) setTimeout(askAtEnd);
    return fetched;
  };
}

export function loginButtons() {
  return wrap(
    forbiddenButton('login', { 'data-testid': 'login-button' }, label('logIn')),
    forbiddenButton('login', { 'data-testid': 'signup-button' }, label('signUp')),
  );
}

export function createSidebar() {
  const isLoggedOut = isGuest() && site.settings.access !== 'sessionExpired';
  const testId = (/** @type {string} */ id) => ({ 'data-testid': isShell() ? null : id });
  const element = el(isShell() ? 'aside' : 'div', { style: STYLE.sidebar });
  const scrollWindow = createScrollWindow(element, SIDEBAR_ROW_HEIGHT, 0);
  const fetchedCount = createSidebarPaging(element);
  const mountedRows = () => {
    const { sidebarDelay, sidebarWindow } = site.settings;
    if (!hasElapsed(0, sidebarDelay)) return { items: [], style: null, isBusy: true };
    if (sidebarWindow) return { ...scrollWindow.cut(site.sidebar, sidebarWindow), isBusy: false };
    const items = site.sidebar.slice(0, fetchedCount());
    return { items, style: null, isBusy: items.length < site.sidebar.length };
  };
  const list = region(
    () => !isLoggedOut && !site.settings.sidebarCollapsed && mountedRows(),
    () => {
      const { items, style, isBusy } = mountedRows();
      const marker = isShell() ? { 'data-app-action-sidebar-scroll': '' } : { id: 'history' };
      const rows = items.map(conversationRow);
      if (isShell()) return el('div', marker, el('div', { role: 'list', style }, ...rows, isBusy && loadingRow()));
      return el('div', { ...marker, style, 'aria-busy': isBusy || null }, ...rows);
    },
  );
  const profile = {
    ...testId('accounts-profile-button'),
    'aria-label': label('openProfileMenu'),
    'aria-haspopup': 'menu',
  };
  const nav = el(
    'nav',
    {},
    isLoggedOut ? loginButtons() : forbiddenButton('clickedDecoy', profile, 'Stand-in'),
    sidebarLink('/', testId('create-new-chat-button'), label('newChat')),
    list.element,
  );
  element.append(nav);
  return { element, update: list.update };
}
