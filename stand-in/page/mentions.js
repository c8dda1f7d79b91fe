// The list of apps that `@` opens.

import { label } from './labels.js';
import { button, el, onClick, region, wrap } from './markup.js';
import { DEEP_RESEARCH, appName } from './parts.js';
import { hasElapsed, isShell, redraw, reportWrong, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Editor } from './types.js' */

/** @typedef {{ title: string, description?: string, ending?: string, isCurrent?: boolean }} Row */
/** @typedef {Row & { isApp: boolean, action: () => void }} Suggestion */

/** When this page was first asked for its apps. @type {number | undefined} */
let appsAskedAt;

export function isResearchOffered() {
  return site.settings.research.offered && site.view.kind !== 'temporary';
}

/**
 * A row of the mention list or the plus menu.
 * @param {Row} row
 * @param {() => void} action
 */
export function menuRow({ title, description, ending, isCurrent }, action) {
  const line = { class: 'truncate' };
  const note = description && el('span', { ...line, style: `${STYLE.faint};margin:0 8px` }, description);
  const text = el('span', line, el('span', {}, el('span', line, title), note));
  const shared = { style: STYLE.menuRow + (isCurrent ? ';background:#eee' : '') };
  const content = el(
    'div',
    isShell() ? { 'data-menu-row-content': true } : {},
    el('span', { 'aria-hidden': true }),
    text,
    ending,
  );
  const classic = { class: 'group __menu-item', tabindex: 0, 'data-highlighted': isCurrent ? '' : null };
  const row = isShell()
    ? button({ 'data-list-navigation-item': true, 'aria-current': isCurrent || null, ...shared }, action, content)
    : onClick(el('div', { ...classic, ...shared }, content), action);
  // The editor keeps the focus and its caret.
  row.addEventListener('mousedown', (event) => event.preventDefault());
  return row;
}

/**
 * @param {string} app
 * @returns {Row}
 */
export function describeApp(app) {
  return { title: appName(app), description: label(app === DEEP_RESEARCH ? 'detailedReport' : 'appDescription') };
}

/**
 * @param {(app: string) => void} pick
 * @returns {Suggestion[]}
 */
function allSuggestions(pick) {
  const { apps, uninstalledApps } = site.atLoad;
  const builtIn = [label('attachFiles'), label('createImage')];
  return [
    ...builtIn.map((title) => ({ title, isApp: false, action: () => reportWrong('clickedDecoy', title) })),
    ...[...(isResearchOffered() ? [DEEP_RESEARCH] : []), ...apps].map((app) => ({
      ...describeApp(app),
      isApp: true,
      action: () => pick(app),
    })),
    ...uninstalledApps.map((app) => ({
      ...describeApp(app),
      ending: label('connect'),
      isApp: true,
      action: () => reportWrong('connect', app),
    })),
  ];
}

function suggestionSkeleton() {
  return el(
    'div',
    { role: 'status' },
    el('span', { class: 'sr-only', style: STYLE.screenReaderOnly }, label('loadingSuggestions')),
    el('div', { 'aria-hidden': true, style: 'height:16px;margin:6px;background:#eee' }),
  );
}

/**
 * @param {() => Editor} editor
 * @param {(app: string, replacing: number) => void} addApp
 */
export function createMentions(editor, addApp) {
  /** @type {string | undefined} What follows the `@`, while the list is wanted. */
  let query;
  let current = 0;
  let opening = { at: 0, hadApps: false };

  function isLoading() {
    const { appsArrival, appsDelay } = site.settings;
    if (query === undefined) return false;
    if (appsArrival === 'afterReopening') return !opening.hadApps;
    return !hasElapsed(appsArrival === 'once' ? (appsAskedAt ?? 0) : opening.at, appsDelay);
  }

  function offered() {
    const wanted = query?.toLowerCase();
    if (wanted === undefined) return [];
    const all = allSuggestions((app) => addApp(app, `@${query}`.length));
    return all.filter(({ title, isApp }) => title.toLowerCase().includes(wanted) && !(isApp && isLoading()));
  }

  const list = region(
    () => (offered().length > 0 || isLoading()) && [offered(), isLoading(), current],
    () => {
      const rows = offered().flatMap((row, index, all) => [
        row.isApp !== all[index - 1]?.isApp && el('div', { style: STYLE.faint }, label(row.isApp ? 'plugins' : 'add')),
        menuRow({ ...row, isCurrent: index === current }, row.action),
      ]);
      const area = el(
        'div',
        isShell() ? { 'data-mention-list-scroll-area': '' } : {},
        wrap(...rows, isLoading() && suggestionSkeleton()),
      );
      const identity = isShell() ? { 'data-composer-overlay-floating-ui': true } : { class: 'popover' };
      return el('div', { ...identity, style: STYLE.popover }, area);
    },
  );

  return {
    ...list,
    onChange() {
      const wasOpen = query !== undefined;
      query = /(?:^|\s)@([^@]{0,40})$/.exec(editor().textBeforeCaret().slice(-50))?.[1];
      current = 0;
      if (wasOpen || query === undefined) return;
      appsAskedAt ??= performance.now();
      opening = { at: performance.now(), hadApps: hasElapsed(appsAskedAt, site.settings.appsDelay) };
    },
    /** @param {KeyboardEvent} event */
    onKey({ key }) {
      const rows = offered();
      if (rows.length === 0) return false;
      if (key === 'Enter' || key === 'Tab') rows[current].action();
      else if (key === 'ArrowDown') current = (current + 1) % rows.length;
      else if (key === 'ArrowUp') current = (current + rows.length - 1) % rows.length;
      else if (key === 'Escape') query = undefined;
      else return false;
      redraw();
      return true;
    },
  };
}
