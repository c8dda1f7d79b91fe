// The mounted window of turns.

import { classicTurn } from './classic-turn.js';
import { label } from './labels.js';
import { arrange, el, present, region, setAttributes, wrap } from './markup.js';
import { updateResearchFrame } from './research.js';
import { createScrollWindow } from './scroll-window.js';
import { shellTurn } from './shell-turn.js';
import { hasElapsed, isShell, shownTurns, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Positioned } from './turn-parts.js' */
/** @import { Turn, Widget } from './types.js' */

const TURN_HEIGHT = 400;

/** The settings that a drawn turn depends on. */
function turnSettings() {
  const { noticeForm, approvalPlacement, shortAllowLabel, editableReplies, articleTurns } = site.settings;
  const { turnStateAttribute, modelSlugAttribute, codeBlocks, mathSourceAttribute, componentReplies } =
    site.settings;
  return [
    [noticeForm, approvalPlacement, shortAllowLabel, editableReplies, articleTurns],
    [turnStateAttribute, modelSlugAttribute, codeBlocks, mathSourceAttribute, componentReplies],
    [site.settings.undrawnTurn, site.settings.renderedQuestions],
  ];
}

/**
 * The thread keeps to its newest turn, and takes back any scroll that no turn of the wheel came before.
 * @param {HTMLElement} scroller
 */
function keepToNewest(scroller) {
  let isFree = false;
  scroller.addEventListener('wheel', ({ deltaY }) => (isFree = deltaY < 0 && !site.settings.threadIgnoresWheel));
  scroller.addEventListener('scroll', () => {
    if (!isFree) scroller.scrollTop = scroller.scrollHeight;
  });
}

/** @returns {Widget} */
export function createThread() {
  /** @type {Map<string, { element: HTMLElement, firstSeenAt: number, drawn: string, index: number, renumber: (() => void)[] }>} */
  const mounted = new Map();
  const list = el('div', { 'data-thread-find-target': isShell() ? 'conversation' : null });
  const announcement = region(
    () => shownTurns().at(-1)?.state === 'complete',
    () => label('responseComplete'),
  );
  const announcer = el(
    'div',
    { role: 'status', 'aria-live': 'polite', style: STYLE.screenReaderOnly },
    announcement.element,
  );
  const scroller = { class: isShell() ? 'thread-scroll-container' : null, style: STYLE.thread };
  const element = el('div', scroller, wrap(list), isShell() && announcer);
  if (isShell()) keepToNewest(element);
  const scrollWindow = createScrollWindow(element, TURN_HEIGHT, 1);
  let firstMounted = 0;
  /** @type {string | undefined} */
  let newest;

  /**
   * @param {Turn} turn
   * @param {number} index
   * @param {Turn[]} turns
   */
  function draw(turn, index, turns) {
    const key = turn.bubbles[0].id;
    const entry = mounted.get(key) ?? {
      element: el('div', { 'data-virtualized-turn': isShell() ? '' : null }),
      firstSeenAt: performance.now(),
      drawn: '',
      index,
      renumber: [],
    };
    mounted.set(key, entry);
    const hasMoved = entry.index !== index;
    entry.index = index;
    /** @type {Positioned} */
    const positioned = (attributesAt, ...children) => {
      const element = el('div', attributesAt(index), ...children);
      entry.renumber.push(() => setAttributes(element, attributesAt(entry.index)));
      return element;
    };
    const place = {
      number: (site.view.conversation?.earlierTurns ?? 0) + firstMounted + index,
      showsQuestion: !(site.settings.userBubbleVanishes && index === turns.length - 1),
      showsTwoAnswers: site.settings.comparesAnswers && turn.state === 'complete' && index === turns.length - 1,
      showsProgress: turn.state === 'running' && hasElapsed(entry.firstSeenAt, site.settings.inProgressDelay),
    };
    // Redrawing would reload a research frame, so that follows its run by itself.
    const wanted = JSON.stringify([{ ...turn, research: turn.research !== null }, place, turnSettings()]);
    if (wanted !== entry.drawn) {
      entry.drawn = wanted;
      entry.renumber = [];
      const content = isShell() ? [place.number !== site.settings.undrawnTurn && el('div', { 'data-turn-key': key }, ...shellTurn(turn, place, positioned))] : classicTurn(turn, place);
      entry.element.replaceChildren(...present(content));
    } else if (hasMoved) {
      for (const renumber of entry.renumber) renumber();
    }
    updateResearchFrame(turn);
    return entry.element;
  }

  function update() {
    const turns = shownTurns();
    const cut = site.settings.turnWindowScrolls ? scrollWindow.cut(turns, site.settings.turnWindow) : null;
    if (cut) list.style.cssText = cut.style;
    // A pending turn can push a saved one out of the window, which must not renumber the rest.
    const unmounted = site.view.conversation?.turns.indexOf(turns[0]) ?? 0;
    firstMounted = Math.max(0, unmounted) + (cut?.first ?? 0);
    arrange(list, (cut?.items ?? turns).map(draw));
    for (const [key, entry] of mounted) if (entry.element.parentNode !== list) mounted.delete(key);
    if (turns.at(-1)?.bubbles[0].id !== newest)
      requestAnimationFrame(() => list.lastElementChild?.scrollIntoView());
    newest = turns.at(-1)?.bubbles[0].id;
    announcement.update();
  }
  return { element, update };
}
