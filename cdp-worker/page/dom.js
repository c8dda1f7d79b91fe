// Finding things on the page. These scripts share one scope, in a world that the page cannot see.

/** @typedef {Record<string, string[]>} Table */
/** @typedef {{selectors: Table, attributes: Table, labels: Table, phrases: Table}} Knowledge */

/** @type {{handoffKnowledge: Knowledge, handoffPush: (snapshot: string) => void, handoffCall?: unknown}} */
const world = /** @type {any} */ (globalThis);
const knowledge = world.handoffKnowledge;

/** Counts changes of the page, so that what was found stays known until the next. */
let pageVersion = 0;
const versionObserver = new MutationObserver(noteMutations);
const EVERY_CHANGE = { subtree: true, childList: true, attributes: true, characterData: true };
versionObserver.observe(document, { ...EVERY_CHANGE, attributeOldValue: true });

/** @param {MutationRecord[]} records */
function noteMutations(records) {
  if (!records.every(isFocusMark)) forget();
}

/** An editor notes in its class whether it has the focus, and each of our presses takes that. @param {MutationRecord} record */
function isFocusMark({ target, attributeName, oldValue }) {
  const unmarked = (/** @type {string | null} */ classes) => classes?.split(' ').filter((name) => !name.endsWith('-focused')).join(' ');
  return attributeName === 'class' && target instanceof HTMLElement && target.contentEditable === 'true' && unmarked(oldValue) === unmarked(target.className);
}

/** For changes that are no mutation: styles that load, animations, a new address. */
function forget() {
  pageVersion += 1;
}

/** @template T @param {() => T} search @returns {() => T} */
function untilPageChanges(search) {
  /** @type {{version: number, found: T} | undefined} */
  let known;
  return () => {
    noteMutations(versionObserver.takeRecords());
    if (known?.version !== pageVersion) known = { found: search(), version: pageVersion };
    return known.found;
  };
}

/** @template T @param {Table} table @param {(values: string[]) => T} convert @returns {Record<string, T>} */
function mapTable(table, convert) {
  return Object.fromEntries(Object.entries(table).map(([name, values]) => [name, convert(values)]));
}

/** Every check reads the same labels and notices again. @type {Map<string, string>} */
const plainTexts = new Map();
const MOST_PLAIN_TEXTS = 500;
const LONGEST_PLAIN_TEXT = 1000;

const anySelector = mapTable(knowledge.selectors, (selectors) => selectors.join(',') || ':not(*)');
const attributeHolders = mapTable(knowledge.attributes, (keys) => keys.map((key) => ({ key, selector: `[${CSS.escape(key)}]` })));
const plainLabels = mapTable(knowledge.labels, (labels) => new Set(labels.map(plain)));
const plainPhrases = mapTable(knowledge.phrases, (phrases) => phrases.map(plain));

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

/** Any of a name's selectors. @param {string} name */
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
  for (const selector of knowledge.selectors[name]) {
    const found = visible(selector, scope).filter(accept);
    if (found.length > 0) return found;
  }
  return [];
}

/** Two matches are an error: the first is never taken. @template T @param {T[]} found @param {string} what */
function only(found, what) {
  if (found.length > 1) throw new Refusal('UNKNOWN_LAYOUT', `${found.length} things look like ${what}`);
  return found.at(0);
}

/** @param {Element} element @param {string} name */
function attribute(element, name) {
  for (const { key, selector } of attributeHolders[name]) {
    const value = element.getAttribute(key) ?? element.querySelector(selector)?.getAttribute(key);
    if (value) return value;
  }
  return null;
}

/** Evens out what the page varies: case, spacing, apostrophes and Markdown escapes. @param {string | null} text */
function plain(text) {
  if (!text) return '';
  const known = plainTexts.get(text);
  if (known !== undefined) return known;
  const evened = text.normalize().replace(/[\\\uFEFF\u200B\u200E\u200F]/g, '').replace(/[‘’]/g, "'").replace(/…/g, '...').replace(/\s+/g, ' ').trim().toLowerCase();
  if (plainTexts.size >= MOST_PLAIN_TEXTS) plainTexts.clear();
  if (text.length <= LONGEST_PLAIN_TEXT) plainTexts.set(text, evened);
  return evened;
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
  /** @type {Node[]} */
  const nodes = [];
  // A TreeWalker would call back for each node, which costs more than the rest of this.
  /** @type {Node | null} */
  let node = root.firstChild;
  while (node) {
    const child = node.firstChild;
    if (child && node instanceof Element && !node.matches(skipped) && isSeen(node)) {
      node = child;
      continue;
    }
    if (node instanceof Text && node.data.trim()) nodes.push(node);
    while (node && node !== root && !node.nextSibling) node = node.parentNode;
    node = node && node !== root ? node.nextSibling : null;
  }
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
async function until(probe, milliseconds) {
  // Most probes hold at once, and watching costs more than they do.
  return probe() || new Promise((resolve, reject) => {
    const observer = new MutationObserver(() => check(false));
    const deadline = setTimeout(() => check(true), milliseconds);
    // Animations and layout move things without a mutation.
    const ticker = setInterval(() => (forget(), check(false)), 100);
    observer.observe(document, EVERY_CHANGE);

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
