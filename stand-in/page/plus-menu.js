// The plus button and its menu of files, tools and apps.

import { label } from './labels.js';
import { button, el, icon, region, setAttributes, wrap } from './markup.js';
import { describeApp, isResearchOffered, menuRow } from './mentions.js';
import { DEEP_RESEARCH } from './parts.js';
import { isShell, redraw, reportWrong, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Widget } from './types.js' */

const PLUS_ICON = 'M9 3h2v6h6v2h-6v6H9v-6H3V9h6z';

/**
 * @param {{ chooseFiles: () => void, addApp: (app: string) => void }} actions
 * @returns {Widget}
 */
export function createPlusMenu({ chooseFiles, addApp }) {
  /** @type {AbortController | undefined} */
  let whileOpen;

  function close() {
    whileOpen?.abort();
    whileOpen = undefined;
    redraw();
  }

  function open() {
    whileOpen = new AbortController();
    const { signal } = whileOpen;
    addEventListener('keydown', ({ key }) => key === 'Escape' && close(), { signal });
    addEventListener('pointerdown', (event) => event.composedPath().includes(element) || close(), { signal });
    redraw();
  }

  const closing = (/** @type {() => void} */ action) => () => {
    close();
    action();
  };
  const rowOfApp = (/** @type {string} */ app) =>
    menuRow(
      describeApp(app),
      closing(() => addApp(app)),
    );
  const uselessRow = (/** @type {string} */ title) =>
    menuRow(
      { title },
      closing(() => reportWrong('clickedDecoy', title)),
    );

  function appList() {
    const list = wrap(...site.atLoad.apps.map(rowOfApp));
    if (isShell()) return list;
    const search = /** @type {HTMLInputElement} */ (
      el('input', { type: 'text', placeholder: label('searchPlugins') })
    );
    search.addEventListener('input', () => {
      const matches = site.atLoad.apps.filter((app) =>
        app.toLowerCase().includes(search.value.toLowerCase()),
      );
      list.replaceChildren(...matches.map(rowOfApp));
    });
    return wrap(search, list);
  }

  const menu = region(
    () => whileOpen !== undefined,
    () =>
      el(
        'div',
        {
          ...(isShell() ? {} : { 'data-radix-popper-content-wrapper': '', role: 'menu' }),
          style: STYLE.popover,
        },
        menuRow({ title: label('attachFiles') }, closing(chooseFiles)),
        uselessRow(label('createImage')),
        isResearchOffered() && rowOfApp(DEEP_RESEARCH),
        uselessRow(label('webSearch')),
        appList(),
      ),
  );
  const identity = isShell()
    ? { 'data-composer-navigation-target': 'add-context' }
    : { 'data-testid': 'composer-plus-btn', 'aria-haspopup': 'menu' };
  const toggle = () => (whileOpen ? close() : open());
  const trigger = button({ ...identity, 'aria-label': label('addFilesAndMore') }, toggle, icon(PLUS_ICON));
  const element = wrap(trigger, menu.element);

  function update() {
    setAttributes(trigger, {
      'aria-expanded': whileOpen !== undefined,
      'data-state': whileOpen ? 'open' : 'closed',
    });
    menu.update();
  }
  return { element, update };
}
