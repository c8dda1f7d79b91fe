// Finding things on the page. These scripts share one scope, in a world that the page cannot see.

/** @typedef {Record<string, string[]>} Table */
/** @typedef {{selectors: Table, attributes: Table, labels: Table, phrases: Table}} Selectors */

/** @type {{handoffSelectors: Selectors, handoffPush: (snapshot: string) => void, handoffCall?: unknown}} */
const world = /** @type {any} */ (globalThis);
const tables = world.handoffSelectors;

const EVERY_CHANGE = { subtree: true, childList: true, attributes: true, characterData: true };

/** @template T @param {Table} table @param {(values: string[]) => T} convert @returns {Record<string, T>} */
function mapTable(table, convert) {
  return Object.fromEntries(Object.entries(table).map(([name, values]) => [name, convert(values)]));
}

const anySelector = mapTable(tables.selectors, (selectors) => selectors.join(',') || ':not(*)');
const plainLabels = mapTable(tables.labels, (labels) => new Set(labels.map(plain)));
const plainPhrases = mapTable(tables.phrases, (phrases) => phrases.map(plain));

/** Ends a step with one of the protocol's reasons. The note never holds a conversation's text. */
class Refusal extends Error {
  /** @param {string} reason @param {string} [note] */
  constructor(reason, note) {
    super(note);
    this.reason = reason;
  }
}

/** @param {Element} element @returns {boolean} */
function isVisible(element) {
  return element.checkVisibility({ visibilityProperty: true }) || (getComputedStyle(element).display === 'contents' && !!element.parentElement && isVisible(element.parentElement));
}

const CONTROL = 'a, button, input, [contenteditable], [role], [tabindex]';

/**
 * Whether a person can read an element's text, given that they can see its parent. The page also
 * lays out text that it never shows, such as a ruler that keeps a button's width steady.
 * @param {Element} element
 */
function isSeen(element) {
  if (!isVisible(element) || element.matches(css('unseen_text'))) return false;
  const { opacity, overflow } = getComputedStyle(element);
  const isClipped = () => overflow !== 'visible' && element instanceof HTMLElement && element.offsetParent !== null && Math.min(element.offsetWidth, element.offsetHeight) <= 1;
  const isConcealed = element.ariaHidden === 'true' || (opacity === '0' && element.getAnimations().length === 0) || isClipped();
  // The app behind a dialog is `aria-hidden`, and a menu starts out transparent. Unlike a ruler, they hold controls.
  return !isConcealed || element.matches(CONTROL) || !!element.querySelector(CONTROL);
}

/** @param {Element} element */
function isEnabled(element) {
  return !element.closest(':disabled, [aria-disabled="true"], [inert]');
}

/** One selector that matches any of the selectors listed under `name`. @param {string} name */
function css(name) {
  return anySelector[name];
}

/** @param {Element} element @param {...string} names */
function isWithin(element, ...names) {
  return names.some((name) => element.closest(css(name)));
}

/** @param {string} selector @param {ParentNode} [scope] @returns {HTMLElement[]} */
function visible(selector, scope = document) {
  return /** @type {HTMLElement[]} */ ([...scope.querySelectorAll(selector)].filter(isVisible));
}

/**
 * The visible matches of the first selector that has any.
 * @param {string} name @param {ParentNode} [scope] @param {(element: HTMLElement) => unknown} [accept]
 */
function findAll(name, scope = document, accept = () => true) {
  for (const selector of tables.selectors[name]) {
    const found = visible(selector, scope).filter(accept);
    if (found.length > 0) return found;
  }
  return [];
}

/** The one match, if there is any. Several matches are an error. @template T @param {T[]} found @param {string} what */
function only(found, what) {
  if (found.length > 1) throw new Refusal('UNKNOWN_LAYOUT', `${found.length} things look like ${what}`);
  return found.at(0);
}

/** @param {Element} element @param {string} name */
function attribute(element, name) {
  for (const key of tables.attributes[name]) {
    const value = element.getAttribute(key) ?? element.querySelector(`[${CSS.escape(key)}]`)?.getAttribute(key);
    if (value) return value;
  }
  return null;
}

/** Normalises what the page varies: case, spacing, apostrophes and Markdown escapes. @param {string | null} text */
function plain(text) {
  return (text ?? '').normalize().replace(/[\\\uFEFF\u200B\u200E\u200F]/g, '').replace(/[‘’]/g, "'").replace(/…/g, '...').replace(/\s+/g, ' ').trim().toLowerCase();
}

/** @param {string} text @param {string} name */
function mentions(text, name) {
  const haystack = plain(text);
  return plainPhrases[name].some((phrase) => haystack.includes(phrase));
}

/** @param {string | null} text @param {string} name */
function isLabel(text, name) {
  return plainLabels[name].has(plain(text));
}

/** A control that shows no text may still have a name for screen readers. @param {Element} element @param {string} name */
function isLabelled(element, name) {
  return isLabel(element.getAttribute('aria-label'), name) || isLabel(readable(element) || element.textContent, name);
}

/**
 * The text nodes that a person could read under `root`.
 * @param {Element} root @param {string} [skip] A selector for parts to leave out.
 */
function textNodes(root, skip) {
  const skipped = ['script, style, textarea', skip].filter(Boolean).join(',');
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT, (node) => {
    if (node instanceof Element) return node.matches(skipped) || !isSeen(node) ? NodeFilter.FILTER_REJECT : NodeFilter.FILTER_SKIP;
    return node.textContent?.trim() ? NodeFilter.FILTER_ACCEPT : NodeFilter.FILTER_SKIP;
  });
  /** @type {Node[]} */
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

/**
 * The pieces of text that a person sees under `root`. The page may build one piece, such as "GPT-6",
 * from neighbouring text nodes.
 * @param {Element} root @param {string} [skip]
 */
function seenTexts(root, skip) {
  const nodes = /** @type {Text[]} */ (textNodes(root, skip));
  const continues = (/** @type {Text} */ node) => {
    let earlier = node.previousSibling;
    while (earlier instanceof Text && !earlier.data.trim()) earlier = earlier.previousSibling;
    return earlier instanceof Text;
  };
  return nodes.filter((node) => !continues(node)).map((node) => node.wholeText.trim());
}

/**
 * What a person sees written in `root`. Use this for every label and notice: `textContent` also holds what is hidden.
 * @param {Element} root @param {string} [skip]
 */
function readable(root, skip) {
  return seenTexts(root, skip).join(' ');
}

/** A row's title, without the description that follows it. @param {Element} row */
function titleOf(row) {
  const holder = textNodes(row).at(0)?.parentElement?.closest(css('row_title'));
  // A filtered list can mark the letters that match, which splits the title.
  if (holder && row.contains(holder) && !holder.querySelector(css('row_title'))) {
    const seen = new Set(textNodes(holder));
    const pieces = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT);
    let title = '';
    while (pieces.nextNode()) title += seen.has(pieces.currentNode) || !pieces.currentNode.textContent?.trim() ? pieces.currentNode.textContent : '';
    return title.trim();
  }
  return seenTexts(row).at(0) ?? '';
}

/** Names an element without its text. @param {Element} element */
function describe(element) {
  const role = element.getAttribute('role');
  return `<${element.localName}${role ? ` role=${role}` : ''}>`;
}

/**
 * The first truthy value of `probe`, tried on each change of the page; nothing once time is up.
 * @template T @param {() => T} probe @param {number} milliseconds @returns {Promise<T | undefined>}
 */
function until(probe, milliseconds) {
  return new Promise((resolve, reject) => {
    const observer = new MutationObserver(() => check(false));
    const deadline = setTimeout(() => check(true), milliseconds);
    // Animations and layout move things without a mutation.
    const ticker = setInterval(() => check(false), 100);
    observer.observe(document, EVERY_CHANGE);
    check(false);

    /** @param {boolean} last */
    function check(last) {
      try {
        const value = probe();
        if (!value && !last) return;
        resolve(value || undefined);
      } catch (error) {
        reject(error);
      }
      observer.disconnect();
      clearTimeout(deadline);
      clearInterval(ticker);
    }
  });
}
