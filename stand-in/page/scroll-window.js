// A long list of which only a window is mounted, with padding in place of the rest.

import { hasElapsed, redraw, site } from './state.js';

/**
 * @param {HTMLElement} scroller
 * @param {number} itemHeight
 * @param {0 | 1} start Whether the window begins at the list's top or its bottom.
 */
export function createScrollWindow(scroller, itemHeight, start) {
  /** @type {number} */
  let share = start;
  /** @type {number | null} */
  let scrolledAt = null;
  let isInUse = false;
  scroller.addEventListener('scroll', () => {
    if (!isInUse) return;
    scrolledAt = performance.now();
    redraw();
  });

  return {
    /**
     * The items to mount.
     * @template Item
     * @param {Item[]} items
     * @param {number} size
     */
    cut(items, size) {
      isInUse = true;
      if (scrolledAt !== null && hasElapsed(scrolledAt, site.settings.scrollDelay)) {
        share = scroller.scrollTop / Math.max(1, scroller.scrollHeight - scroller.clientHeight);
        scrolledAt = null;
      }
      const unmounted = Math.max(0, items.length - size);
      const first = Math.round(share * unmounted);
      const padding = `${first * itemHeight}px 0 ${(unmounted - first) * itemHeight}px`;
      const style = `display:grid;grid-auto-rows:${itemHeight}px;overflow-anchor:none;padding:${padding}`;
      return { first, items: items.slice(first, first + size), style };
    },
  };
}
