// The list of saved conversations and the account's buttons.

import { label } from './labels.js';
import { el, onClick, region, wrap } from './markup.js';
import { createScrollWindow } from './scroll-window.js';
import { hasElapsed, isGuest, isShell, navigate, site } from './state.js';
import { STYLE } from './styles.js';
import { forbiddenButton } from './watchdog.js';
/** @import { Attributes, Child } from './markup.js' */
/** @import { SidebarRow } from './types.js' */

const SIDEBAR_ROW_HEIGHT = 48;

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
  return el('div', { 'data-sidebar-chatgpt-conversation-key': `chatgpt:conversation:${id}` }, link);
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
  const mountedRows = () => {
    const { sidebarDelay, sidebarWindow } = site.settings;
    if (!hasElapsed(0, sidebarDelay)) return { items: [], style: null, isBusy: true };
    const cut = sidebarWindow ? scrollWindow.cut(site.sidebar, sidebarWindow) : null;
    return { items: cut?.items ?? site.sidebar, style: cut?.style, isBusy: null };
  };
  const list = region(
    () => !isLoggedOut && !site.settings.sidebarCollapsed && mountedRows(),
    () => {
      const { items, style, isBusy } = mountedRows();
      const marker = isShell() ? { 'data-app-action-sidebar-scroll': '' } : { id: 'history' };
      return el('div', { ...marker, style, 'aria-busy': isBusy }, ...items.map(conversationRow));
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
