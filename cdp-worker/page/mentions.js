// The composer's lists of apps: a mention after `@`, and deep research under the plus button.
// Their steps work as those in menus.js do.

/**
 * When the `@` is typed again, as shares of the time that apps get to appear. An open list may not
 * take in apps that arrive late; but typing may start its wait anew, so one long stretch has none.
 */
const RETYPE_AT = [0.25, 1];
const GIVE_UP_AT = 1.15;
/** How long a list that shows nothing at all is left unfiltered, as such a share. */
const UNFILTERED_FOR = 0.1;

/** What could be read on the page before a list was opened. @type {Set<Node>} */
let textBeforeList = new Set();

/** `pickedAt` is the guard's count of presses when the app's row was aimed at. */
let appSearch = { startedAt: 0, typed: '@', retypings: 0, pickedAt: Infinity };

function textOutsideMessages() {
  return textNodes(document.body, ['exchange', 'section', 'editor', 'sidebar'].map(css).join(','));
}

/** The rows that opening a list brought out, and whose title is wanted. @param {(title: string) => boolean} wanted */
function listedRows(wanted) {
  const titles = textOutsideMessages().filter((node) => !textBeforeList.has(node));
  const rowsLike = (/** @type {string} */ selector) => [...new Set(titles.flatMap((node) => node.parentElement?.closest(selector) ?? []))];
  const known = rowsLike(css('mention_row'));
  const rows = known.length > 0 ? known : rowsLike('button, [tabindex]').filter((row) => !row.closest('a, header, h1, h2'));
  return rows.filter((row) => wanted(titleOf(row)));
}

/**
 * The row of an app that is not installed ends in "Connect", and a click on it starts an authorisation.
 * The word is known by its translations, or by its place: loose in the row, after the title's block.
 * It counts even while it is hidden, as a page may show it only under the pointer.
 * @param {Element} row
 */
function offersToConnect(row) {
  const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT, (node) => (node.textContent?.trim() ? NodeFilter.FILTER_ACCEPT : NodeFilter.FILTER_SKIP));
  const [first, last] = [textNodes(row).at(0), texts.lastChild()];
  if (!first || !last || plain(last.textContent) === plain(titleOf(row))) return false;
  const isLoose = !!last.parentElement?.matches(css('row_content')) && first.parentElement !== last.parentElement;
  return isLoose || isLabel(last.textContent, 'connect');
}

/** @param {Element} row */
function isPickable(row) {
  return isEnabled(row) && !offersToConnect(row);
}

function isListLoading() {
  return visible(css('mention_list')).some((list) => list.matches(css('mention_loading')) || list.querySelector(css('mention_loading')) || mentions(list.textContent, 'list_loading'));
}

/** Notes what the page shows before the list opens, and asks for the `@`. @returns {Need} */
function beginMention() {
  focusEditor();
  textBeforeList = new Set(textOutsideMessages());
  appSearch = { startedAt: performance.now(), typed: '@', retypings: 0, pickedAt: Infinity };
  return { type: '@' };
}

/** @param {string} name @param {Element[]} rows Those of that name. */
function whyNotOffered(name, rows) {
  const pickable = rows.filter(isPickable).length;
  if (pickable > 1) return `${pickable} apps are named "${name}"; remove or rename all but one`;
  if (rows.some(offersToConnect)) return `"${name}" is listed, but not installed`;
  return rows.length > 0 ? `"${name}" is listed, but disabled` : `no app is named "${name}"`;
}

/**
 * Finds the app in the list and picks it, typing more of its name if need be.
 * @param {string} name @param {number} maxWait How many milliseconds apps get to appear.
 * @param {boolean} isFinalTry If not, a fresh load follows a miss, so only a list that is still loading gets all that time.
 * @returns {Promise<Need>}
 */
async function mentionApp(name, maxWait, isFinalTry) {
  const search = appSearch;
  // The guard swallows a click whose row has moved, as rows do when apps arrive. That row is aimed at again.
  if (presses > search.pickedAt) {
    if (!(await until(() => editorContents().chips.some((chip) => isChipOf(chip, name)), 3000))) throw new Refusal('SEND_FAILED', 'the app was picked, but no chip appeared');
    focusEditor();
    return DONE;
  }
  const rows = () => listedRows((title) => plain(title) === plain(name));
  const pickable = () => rows().filter(isPickable);
  await until(() => (requireSamePlace(), editorContents().text.startsWith(search.typed)), 3000);
  const isFiltered = search.typed !== '@';
  const share = RETYPE_AT[search.retypings] ?? GIVE_UP_AT;
  const wait = isFiltered ? Math.max(0, search.startedAt + share * maxWait - performance.now()) : UNFILTERED_FOR * maxWait;
  await until(() => (requireSamePlace(), (isFiltered ? pickable() : listedRows(() => true)).length > 0), wait);
  if (pickable().length === 1) {
    search.pickedAt = presses;
    return click(() => only(pickable(), 'the app'), 'the app');
  }

  focusEditor();
  if (editorContents().text !== search.typed) throw new Refusal(editorContents().text ? 'DRAFT_IN_COMPOSER' : 'SEND_FAILED');
  if (!isFiltered) {
    // A space may close the list.
    const [word] = name.trim().split(/\s/);
    search.typed += word;
    return { type: word };
  }
  if (pickable().length > 1 || share === GIVE_UP_AT || !(isFinalTry || isListLoading())) throw new Refusal('APP_NOT_OFFERED', whyNotOffered(name, rows()));
  await clearEditor(search.typed);
  focusEditor();
  Object.assign(search, { typed: '@', retypings: search.retypings + 1 });
  return { type: '@' };
}

/** @param {number} step @param {number} maxWait How many milliseconds its row gets to appear. @returns {Promise<Need>} */
async function startResearch(step, maxWait) {
  const menu = () => only(findAll('add_menu', composer()), 'the plus button');
  const row = () => only(listedRows((title) => isLabel(title, 'deep_research')).filter(isPickable), 'deep research');
  const unavailable = (/** @type {string} */ note) => new Refusal('MODEL_UNAVAILABLE', note);
  if (step === 0) {
    if (!(await until(menu, 3000))) throw unavailable('the composer has no plus button');
    textBeforeList = new Set(textOutsideMessages());
    return click(menu, 'the plus button');
  }
  if (step === 1) {
    if (!(await until(row, maxWait))) throw unavailable('deep research is not offered');
    return click(row, 'deep research');
  }
  if (!(await until(() => editorContents().chips.some(isResearchChip), 3000))) throw unavailable('deep research did not switch on');
  focusEditor();
  return DONE;
}
