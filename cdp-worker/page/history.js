// Reading the sidebar and a whole conversation. Either may mount only what is near the viewport.

/** How long a list that fits its pane, one that scrolls, and one that shows it has more may take to go on. */
const WAIT_FOR_MORE = { fits: 500, scrolls: 1500, promised: 5000 };
/** How much of the last item stays in view, so that each step overlaps the one before. */
const OVERLAP = 20;

/** @typedef {{key: string, element: Element}} Item */

/** @returns {(Item & {url: string, title: string})[]} */
function sidebarChats() {
  const isListed = (/** @type {Element} */ element) => isWithin(element, 'sidebar_list', 'sidebar_pane') && isOutsideTurns(element) && isPageUi(element);
  const found = visible(`${css('sidebar_link')},${css('sidebar_row')}`).filter(isListed);
  return found.flatMap((element) => {
    // A row that has a link is listed through that link.
    if (element.querySelector(css('sidebar_link'))) return [];
    const link = element instanceof HTMLAnchorElement && element.origin === location.origin ? element.pathname : null;
    const key = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?=\/?$)/i.exec(link ?? attribute(element, 'sidebar_row_id') ?? '')?.[0].toLowerCase();
    const title = element.querySelector(css('sidebar_title'))?.textContent ?? titleOf(element);
    return key ? [{ key, element, url: location.origin + (link ?? `/c/${key}`), title }] : [];
  });
}

/** A live region has the loading row's role too, but only a screen reader meets it. @param {Element} pane */
function showsLoading(pane) {
  return visible(css('list_busy'), pane).some((sign) => isOutsideTurns(sign) && !isWithin(sign, 'composer', 'sidebar_row', 'sidebar_link', 'unseen_text'));
}

/** Returns once the sidebar lists chats, or has plainly none. @param {number} milliseconds */
async function awaitSidebar(milliseconds) {
  const isLoading = () => visible(css('sidebar_pane')).some(showsLoading);
  if (await until(() => sidebarChats().length > 0 || (isSettled() && !isLoading()), milliseconds)) {
    if (sidebarChats().length > 0 || [...document.querySelectorAll(css('sidebar_list'))].some((list) => isVisible(list) && !list.querySelector('a'))) return;
    throw new Refusal('UNKNOWN_LAYOUT', 'no list of chats shows; the sidebar may be collapsed');
  }
  throw new Refusal('PAGE_LOADING', 'the sidebar is still loading');
}

function mountedChats() {
  return sidebarChats().map(({ key, url, title }) => ({ key, size: title.length, content: { url, title } }));
}

/** @param {Element} turn */
function isFilled(turn) {
  return !!turn.querySelector('img') || textNodes(turn).length > 0;
}

/** The places that the page keeps for turns which it has not drawn. */
function emptySlots() {
  return visible(css('turn_slot')).filter((slot) => !isFilled(slot));
}

/** The turns that have content. One reply can span several sections. @returns {(Item & {parts: HTMLElement[]})[]} */
function filledTurns() {
  /** @type {(Item & {parts: HTMLElement[]})[]} */
  const found = [];
  for (const element of turns().filter(isFilled)) {
    const key = attribute(element, 'turn_id') ?? plain(element.textContent).slice(0, 200);
    const last = found.at(-1);
    if (last?.key === key) last.parts.push(element);
    else found.push({ key, element, parts: [element] });
  }
  return found;
}

/**
 * The unbroken stretch of drawn turns that holds this one, or else the newest stretch. What lies
 * beyond an empty slot is not known to follow on.
 * @param {string | null} key
 */
function stretchAround(key) {
  const slots = emptySlots();
  const slotsBefore = (/** @type {Item} */ turn) => slots.filter((slot) => comesAfter(turn.element, slot)).length;
  const all = filledTurns();
  const anchor = all.find((turn) => turn.key === key) ?? all.at(-1);
  return all.filter((turn) => anchor && slotsBefore(turn) === slotsBefore(anchor));
}

/**
 * @param {string | null} oldest The oldest turn that the backend has.
 * @param {Record<string, number>} sizes What it has of each turn; only a fuller one is given again.
 * @param {(string | null)[]} codeBlocks As for `replyMarkup`.
 */
function mountedTurns(oldest, sizes, codeBlocks) {
  return stretchAround(oldest).map(({ key, parts }) => {
    const size = parts.reduce((sum, part) => sum + (part.textContent?.length ?? 0), 0);
    if (size <= sizes[key]) return { key, size };
    const questions = parts.flatMap((part) => questionsIn(part, codeBlocks));
    const replyHtml = comparesAnswers(parts) ? null : replyMarkup(parts, codeBlocks);
    return { key, size, content: { questions, replyHtml, hasFrame: findInAnswer(parts, 'research_frame').length > 0 } };
  });
}

/** Goes to the newest turn, and says whether it is drawn and its reply is over. */
async function showLatestTurn() {
  const scroller = scrollerOf(turns().at(-1));
  const latest = () => filledTurns().at(-1);
  const shown = latest()?.key;
  const isLast = () => !emptySlots().some((slot) => comesAfter(slot, latest()?.element ?? slot));
  if (scrollPane(scroller, scroller?.scrollHeight ?? 0)) await until(() => latest()?.key !== shown, WAIT_FOR_MORE.fits);
  await until(isLast, WAIT_FOR_MORE.scrolls);
  const parts = latest()?.parts ?? [];
  return isLast() && !approvalCard() && turnState({ parts, last: true }, bannerTexts()).state === 'ended';
}

/**
 * Says whether the pane moved. The thread takes back a scroll that no turn of the wheel came before.
 * @param {Element | null} scroller @param {number} distance
 */
function scrollPane(scroller, distance) {
  if (!scroller) return false;
  const before = scroller.scrollTop;
  scroller.dispatchEvent(new WheelEvent('wheel', { deltaY: distance, bubbles: true, cancelable: true }));
  scroller.scrollBy({ top: distance, behavior: 'instant' });
  return Math.abs(scroller.scrollTop - before) >= 1;
}

/** @param {Element | null | undefined} element */
function scrollerOf(element) {
  for (let outer = element?.parentElement; outer; outer = outer.parentElement) {
    if (outer.scrollHeight > outer.clientHeight + 1 && /auto|scroll/.test(getComputedStyle(outer).overflowY)) return outer;
  }
  return null;
}

/**
 * Scrolls towards older items: down the sidebar, or up the conversation.
 * @param {'chats' | 'turns'} list
 * @param {string} key The oldest item that the backend has seen.
 * @param {number} milliseconds
 * @returns {Promise<'more' | 'end' | 'stuck'>} `stuck`: there are signs of more, but it does not come.
 */
async function showOlder(list, key, milliseconds) {
  const upwards = list === 'turns';
  const oldest = () => (upwards ? stretchAround(key).at(0) : sidebarChats().at(-1));
  const edge = oldest();
  if (!edge) return 'stuck';
  if (edge.key !== key) return 'more';
  const scroller = scrollerOf(edge.element);
  /** How far the pane reaches beyond the oldest item. */
  const room = () => {
    const [item, pane] = [edge.element, scroller ?? edge.element].map((element) => element.getBoundingClientRect());
    return upwards ? item.top - pane.top : pane.bottom - item.bottom;
  };
  const distance = Math.max(0, (scroller?.clientHeight ?? 0) - OVERLAP - room());
  const scrollOn = (/** @type {number} */ length) => scrollPane(scroller, upwards ? -length : length);
  scrollOn(distance);

  const pane = scroller ?? edge.element.closest(upwards ? 'main' : css('sidebar_pane')) ?? edge.element;
  const isPromised = () =>
    (!!scroller && room() > scroller.clientHeight / 2) ||
    showsLoading(pane) ||
    (upwards && emptySlots().some((slot) => comesAfter(edge.element, slot))) ||
    // A hidden system message can take the first number.
    (upwards && Number(/^conversation-turn-(\d+)$/.exec(attribute(edge.element, 'turn_number') ?? '')?.[1]) > 2);
  const deadline = performance.now() + milliseconds;
  const cameWithin = (/** @type {number} */ maxWait) => until(() => (oldest()?.key ?? key) !== key, Math.min(maxWait, deadline - performance.now()));
  if (await cameWithin(scroller ? WAIT_FOR_MORE.scrolls : WAIT_FOR_MORE.fits)) return 'more';
  // Only a pane that rests at its far end has shown all that it has. This one is not there, or was pulled back.
  const isAtEnd = () => !scrollOn(scroller?.clientHeight ?? 0);
  if ((isPromised() || !isAtEnd()) && (await cameWithin(WAIT_FOR_MORE.promised))) return 'more';
  return performance.now() < deadline && !isPromised() && isAtEnd() ? 'end' : 'stuck';
}
