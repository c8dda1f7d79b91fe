// The mounted window of turns.

import { classicTurn } from './classic-turn.js';
import { label } from './labels.js';
import { arrange, el, present, region, wrap } from './markup.js';
import { updateResearchFrame } from './research.js';
import { shellTurn } from './shell-turn.js';
import { hasElapsed, isShell, shownTurns, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Turn, Widget } from './types.js' */

/** The settings that a drawn turn depends on. */
function turnSettings() {
  const { noticeForm, approvalPlacement, shortAllowLabel, editableReplies, articleTurns } = site.settings;
  const { turnStateAttribute, modelSlugAttribute, codeBlocks, mathSourceAttribute, componentReplies } =
    site.settings;
  return [
    [noticeForm, approvalPlacement, shortAllowLabel, editableReplies, articleTurns],
    [turnStateAttribute, modelSlugAttribute, codeBlocks, mathSourceAttribute, componentReplies],
  ];
}

/** @returns {Widget} */
export function createThread() {
  /** @type {Map<string, { element: HTMLElement, firstSeenAt: number, drawn: string }>} */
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

  /**
   * @param {Turn} turn
   * @param {number} index
   * @param {Turn[]} turns
   */
  function draw(turn, index, turns) {
    const key = turn.bubbles[0].id;
    const entry = mounted.get(key) ?? {
      element: el('div', { 'data-turn-key': isShell() ? key : null }),
      firstSeenAt: performance.now(),
      drawn: '',
    };
    mounted.set(key, entry);
    const place = {
      index,
      number: (site.view.conversation?.earlierTurns ?? 0) + index,
      showsQuestion: !(site.settings.userBubbleVanishes && index === turns.length - 1),
      showsProgress: turn.state === 'running' && hasElapsed(entry.firstSeenAt, site.settings.inProgressDelay),
    };
    // Redrawing would reload a research frame, so that follows its run by itself.
    const wanted = JSON.stringify([{ ...turn, research: turn.research !== null }, place, turnSettings()]);
    if (wanted !== entry.drawn) {
      entry.drawn = wanted;
      entry.element.replaceChildren(...present((isShell() ? shellTurn : classicTurn)(turn, place)));
    }
    updateResearchFrame(turn);
    return entry.element;
  }

  function update() {
    const newest = list.lastElementChild;
    arrange(list, shownTurns().map(draw));
    for (const [key, entry] of mounted) if (entry.element.parentNode !== list) mounted.delete(key);
    if (list.lastElementChild !== newest)
      requestAnimationFrame(() => list.lastElementChild?.scrollIntoView());
    announcement.update();
  }
  return { element, update };
}
