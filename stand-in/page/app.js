// Puts the page together, and rebuilds what a change of settings or address calls for.

import {
  createAccountWarning,
  createOverlays,
  loadFailure,
  loadFailureNotice,
  pageInPlaceOfApp,
} from './blockers.js';
import { approvalCard, noticeCard } from './cards.js';
import { createComposer } from './composer.js';
import { createGuestTextarea, hiddenPage, lookAlikes, placeholderComposer, staleContent } from './decoys.js';
import { language } from './labels.js';
import { arrange, el, region, wrap } from './markup.js';
import { createModeToggle } from './mode-toggle.js';
import { createSidebar } from './sidebar.js';
import { hasElapsed, isApprovalUp, isShell, report, shownTurns, site } from './state.js';
import { STYLE } from './styles.js';
import { createThread } from './thread.js';
/** @import { Part, Widget } from './types.js' */

/** How many pages that the shell has left stay mounted. */
const PAGES_KEPT = 2;

/** @type {ReturnType<typeof createComposer> | undefined} */
let latestComposer;

/** @param {HTMLElement} element */
function still(element) {
  return { element, update() {} };
}

/**
 * Like `region`, for content that has updates of its own.
 * @param {() => unknown} key
 * @param {() => Widget} create
 * @returns {Widget}
 */
function liveRegion(key, create) {
  /** @type {Widget | undefined} */
  let widget;
  const outer = region(
    () => [key()],
    () => (widget = create()).element,
  );
  return {
    element: outer.element,
    update() {
      outer.update();
      widget?.update();
    },
  };
}

/**
 * @param {HTMLElement} element
 * @param {Widget[]} widgets
 * @returns {Widget}
 */
function group(element, widgets) {
  return { element, update: () => widgets.forEach((widget) => widget.update()) };
}

function createComposerSpot() {
  let isReady = false;
  // Only a cold load shows the placeholder, and an editor that has mounted stays.
  const readiness = () => (isReady ||= hasElapsed(0, site.settings.editorDelay));
  return liveRegion(readiness, () => {
    if (site.view.kind === 'shared') return still(wrap());
    if (!isReady) return still(placeholderComposer());
    if (site.settings.composerStructureGone) return still(lookAlikes());
    if (site.settings.access === 'guestTextarea') return createGuestTextarea();
    return (latestComposer = createComposer());
  });
}

/** The thread, the composer and what sits between them. */
function createChat() {
  const failure = loadFailure();
  if (failure) return still(loadFailureNotice(failure));
  const latestNotice = () => site.settings.noticeForm === 'aboveComposer' && shownTurns().at(-1)?.notice;
  const widgets = [
    createAccountWarning(),
    createModeToggle(),
    createThread(),
    region(latestNotice, () => {
      const notice = latestNotice();
      return notice && noticeCard(notice);
    }),
    region(() => site.settings.approvalPlacement === 'aboveComposer' && isApprovalUp(), approvalCard),
    createComposerSpot(),
  ];
  const elements = widgets.map((widget) => widget.element);
  return group(el('div', { id: isShell() ? null : 'thread', style: STYLE.column }, ...elements), widgets);
}

/** @param {Node[]} content */
function shellSurface(...content) {
  const focusArea = el('div', { 'data-app-shell-focus-area': 'main', style: STYLE.column }, ...content);
  const main = el('main', { 'data-app-shell-main-surface': '', style: STYLE.column }, focusArea);
  return el('div', { 'data-app-shell-page-surface': '', style: STYLE.column }, main);
}

/**
 * The shell's pages: those that it has left stay mounted, hidden, before the active one.
 * @param {Widget} chat
 * @returns {Widget}
 */
function createShellPages(chat) {
  const surface = shellSurface(chat.element);
  const active = el('div', { 'data-app-shell-active-page': true, style: STYLE.column }, surface);
  const seeded = region(
    () => site.settings.hiddenCopies,
    () =>
      wrap(
        ...Array.from({ length: site.settings.hiddenCopies }, () =>
          hiddenPage(shellSurface(...staleContent())),
        ),
      ),
  );
  const element = el('div', { style: STYLE.column });
  /** @type {HTMLElement[]} */
  let left = [];
  let shownView = site.view;

  function update() {
    if (site.view !== shownView) left = [...left, hiddenPage(surface.cloneNode(true))].slice(-PAGES_KEPT);
    shownView = site.view;
    arrange(element, [seeded.element, ...left, active]);
    seeded.update();
    chat.update();
  }
  return { element, update };
}

function createSite() {
  document.documentElement.lang = language().tag;
  document.documentElement.dir = language().direction;
  const replacement = pageInPlaceOfApp();
  document.title = replacement?.title ?? 'ChatGPT';
  if (replacement) return still(replacement.body);

  const chat = liveRegion(() => [site.view.openedAt, loadFailure()], createChat);
  const pages = isShell()
    ? createShellPages(chat)
    : group(el('main', { style: STYLE.column }, chat.element), [chat]);
  const sidebar = createSidebar();
  const overlays = createOverlays();
  const frame = el('div', { style: 'display:flex;height:100vh' }, sidebar.element, pages.element);
  return group(wrap(frame, ...overlays.map((overlay) => overlay.element)), [sidebar, pages, ...overlays]);
}

export function createApp() {
  return liveRegion(() => {
    const { layout, rename, access, composerStructureGone } = site.settings;
    return [layout, language().tag, rename, access, composerStructureGone];
  }, createSite);
}

/**
 * Replaces the composer's text, or the text that it will mount with.
 * @param {Part[]} parts
 */
export function replaceDraft(parts) {
  if (latestComposer?.element.isConnected) return latestComposer.replaceText(parts);
  site.view.draft = parts;
  report({ type: 'draft', parts });
}
