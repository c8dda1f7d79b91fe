// The list of apps that `@` opens.

import { label } from './labels.js';
import { button, el, onClick, region } from './markup.js';
import { DEEP_RESEARCH, appName } from './parts.js';
import { isShell, redraw, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Editor } from './types.js' */

export function isResearchOffered() {
  return site.settings.research.offered && site.view.kind !== 'temporary';
}

/**
 * A row of the mention list or the plus menu.
 * @param {{ title: string, description?: string, isCurrent?: boolean }} row
 * @param {() => void} action
 */
export function menuRow({ title, description, isCurrent }, action) {
  const note = description && el('span', { style: `${STYLE.faint};margin:0 8px` }, description);
  const text = el('span', {}, el('span', {}, el('span', {}, title), note));
  const shared = {
    'data-highlighted': isCurrent ? '' : null,
    style: STYLE.menuRow + (isCurrent ? ';background:#eee' : ''),
  };
  const content = el(
    'div',
    isShell() ? { 'data-menu-row-content': true } : {},
    el('span', { 'aria-hidden': true }),
    text,
  );
  const row = isShell()
    ? button({ 'data-list-navigation-item': true, ...shared }, action, content)
    : onClick(el('div', { class: 'group __menu-item', tabindex: 0, ...shared }, content), action);
  // The editor keeps the focus and its caret.
  row.addEventListener('mousedown', (event) => event.preventDefault());
  return row;
}

/**
 * @param {string} app
 * @param {boolean} isCurrent
 * @param {() => void} action
 */
export function appRow(app, isCurrent, action) {
  const description = label(app === DEEP_RESEARCH ? 'detailedReport' : 'appDescription');
  return menuRow({ title: appName(app), description, isCurrent }, action);
}

/**
 * @param {() => Editor} editor
 * @param {(app: string, replacing: number) => void} addApp
 */
export function createMentions(editor, addApp) {
  /** @type {string | undefined} What follows the `@`, while the list is wanted. */
  let query;
  let current = 0;

  function offered() {
    const wanted = query?.toLowerCase();
    if (wanted === undefined) return [];
    const apps = [...site.settings.apps, ...(isResearchOffered() ? [DEEP_RESEARCH] : [])];
    return apps.filter((app) => appName(app).toLowerCase().includes(wanted));
  }

  /** @param {string} app */
  const pick = (app) => addApp(app, `@${query}`.length);

  const list = region(
    () => offered().length > 0 && [offered(), current],
    () => {
      const rows = offered().map((app, index) => appRow(app, index === current, () => pick(app)));
      const area = el('div', isShell() ? { 'data-mention-list-scroll-area': '' } : {}, ...rows);
      return el('div', { class: isShell() ? null : 'popover', style: STYLE.popover }, area);
    },
  );

  return {
    ...list,
    onChange() {
      query = /(?:^|\s)@([^@]{0,40})$/.exec(editor().textBeforeCaret().slice(-50))?.[1];
      current = 0;
    },
    /** @param {KeyboardEvent} event */
    onKey({ key }) {
      const apps = offered();
      if (apps.length === 0) return false;
      if (key === 'Enter' || key === 'Tab') pick(apps[current]);
      else if (key === 'ArrowDown') current = (current + 1) % apps.length;
      else if (key === 'ArrowUp') current = (current + apps.length - 1) % apps.length;
      else if (key === 'Escape') query = undefined;
      else return false;
      redraw();
      return true;
    },
  };
}
