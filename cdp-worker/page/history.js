// Reading the sidebar and a whole conversation. Either may mount only what is near the viewport.

/** How long a list that fits its pane, one that scrolls, and one that shows it has more may take to go on. */
const PATIENCE_FOR_MORE = { fits: 500, scrolls: 1500, promised: 5000 };
/** How much of the last item stays in view, so that each step overlaps the one before. */
const OVERLAP = 20;

/** @typedef {{key: string, element: Element}} Item */

/** @returns {(Item & {url: string, title: string})[]} */
function sidebarChats() {
  const isListed = (/** @type {Element} */ element) => isWithin(element, 'sidebar_list', 'sidebar_pane') && isOutsideTurns(element) && isFurniture(element);
  const found = visible(`${css('sidebar_link')},${css('sidebar_row')}`).filter(isListed);
  return found.flatMap((element) => {
    // A row speaks for itself only where it has no link.
    if (element.querySelector(css('sidebar_link'))) return [];
    const link = element instanceof HTMLAnchorElement && element.origin === location.origin ? element.pathname : null;
    const key = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?=\/?$)/i.exec(link ?? attribute(element, 'sidebar_row_id') ?? '')?.[0].toLowerCase();
    const title = element.querySelector(css('sidebar_title'))?.textContent ?? titleOf(element);
    return key ? [{ key, element, url: location.origin + (link ?? `/c/${key}`), title }] : [];
  });
}

/** Returns once the sidebar lists chats, or has plainly none. @param {number} milliseconds */
async function awaitSidebar(milliseconds) {
  const isLoading = () => visible(css('sidebar_pane')).some((pane) => visible(css('list_busy'), pane).length > 0);
  if (await until(() => sidebarChats().length > 0 || (isSettled() && !isLoading()), milliseconds)) {
    if (sidebarChats().length > 0 || [...document.querySelectorAll(css('sidebar_list'))].some((list) => isVisible(list) && !list.querySelector('a'))) return;
    throw new Refusal('UNKNOWN_LAYOUT', 'no list of chats shows; the sidebar may be collapsed');
  }
  throw new Refusal('PAGE_LOADING', 'the sidebar is still loading');
}

function mountedChats() {
  return sidebarChats().map(({ key, url, title }) => ({ key, size: title.length, content: { url, title } }));
}

/** The turns that have content. One reply can span several sections. @returns {(Item & {parts: HTMLElement[]})[]} */
function filledTurns() {
  /** @type {(Item & {parts: HTMLElement[]})[]} */
  const found = [];
  for (const element of turns().filter((turn) => turn.querySelector('img') || textNodes(turn).length > 0)) {
    const key = attribute(element, 'turn_id') ?? plain(element.textContent).slice(0, 200);
    const last = found.at(-1);
    if (last?.key === key) last.parts.push(element);
    else found.push({ key, element, parts: [element] });
  }
  return found;
}

/** @param {Element} part */
function questionsIn(part) {
  const inner = findAll('user_message', part);
  return (inner.length === 0 && part.matches(css('user_message')) ? [part] : inner).map((question) => {
    const files = findAll('upload_tile', question).map((tile) => `[Attached: ${tile.getAttribute('aria-label') ?? titleOf(tile)}]`);
    const written = findAll('user_text', question);
    const texts = written.filter((text) => !written.some((other) => other !== text && other.contains(text))).map((text) => text.textContent);
    return [...files, ...(texts.length > 0 ? texts : [readable(question, `button,${css('upload_tile')}`)])].join('\n');
  });
}

/**
 * @param {Record<string, number>} sizes What the worker has of each turn; only a fuller one is given again.
 * @param {(string | null)[]} codeBlocks As for `markupOf`.
 */
function mountedTurns(sizes, codeBlocks) {
  return filledTurns().map(({ key, parts }) => {
    const size = parts.reduce((sum, part) => sum + (part.textContent?.length ?? 0), 0);
    if (size <= sizes[key]) return { key, size };
    const replyHtml = markupOf(repliesIn(parts), codeBlocks);
    return { key, size, content: { questions: parts.flatMap(questionsIn), replyHtml, hasFrame: findInAnswer(parts, 'research_frame').length > 0 } };
  });
}

/** Goes to the newest turn, and says whether its reply is over. */
async function showLatestTurn() {
  const scroller = scrollerOf(turns().at(-1));
  const before = scroller?.scrollTop;
  const latest = () => filledTurns().at(-1);
  const shown = latest()?.key;
  scroller?.scrollTo({ top: scroller.scrollHeight, behavior: 'instant' });
  if (scroller?.scrollTop !== before) await until(() => latest()?.key !== shown, PATIENCE_FOR_MORE.fits);
  const parts = latest()?.parts ?? [];
  return !approvalCard() && turnState({ parts, last: true }, bannerTexts()).state === 'ended';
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
 * @param {string} key The oldest item that the worker has seen.
 * @param {number} milliseconds
 * @returns {Promise<'more' | 'end' | 'stuck'>} `stuck`: there are signs of more, but it does not come.
 */
async function showOlder(list, key, milliseconds) {
  const upwards = list === 'turns';
  const oldest = () => (upwards ? filledTurns().at(0) : sidebarChats().at(-1));
  const edge = oldest();
  if (!edge) return 'stuck';
  if (edge.key !== key) return 'more';
  const scroller = scrollerOf(edge.element);
  /** How far the pane reaches beyond the oldest item. */
  const room = () => {
    const [item, pane] = [edge.element, scroller ?? edge.element].map((element) => element.getBoundingClientRect());
    return upwards ? item.top - pane.top : pane.bottom - item.bottom;
  };
  const distance = (scroller?.clientHeight ?? 0) - OVERLAP - room();
  scroller?.scrollBy({ top: upwards ? -distance : distance, behavior: 'instant' });

  const pane = scroller ?? edge.element.closest(upwards ? 'main' : css('sidebar_pane')) ?? edge.element;
  const isPromised = () =>
    (!!scroller && room() > scroller.clientHeight / 2) ||
    visible(css('list_busy'), pane).some((sign) => isOutsideTurns(sign) && !isWithin(sign, 'composer', 'sidebar_row', 'sidebar_link')) ||
    // A hidden system message can take the first number.
    (upwards && Number(/^conversation-turn-(\d+)$/.exec(attribute(edge.element, 'turn_number') ?? '')?.[1]) > 2);
  const cameWithin = (/** @type {number} */ patience) => until(() => (oldest()?.key ?? key) !== key, Math.min(patience, milliseconds));
  if (await cameWithin(scroller ? PATIENCE_FOR_MORE.scrolls : PATIENCE_FOR_MORE.fits)) return 'more';
  if (!isPromised()) return milliseconds < PATIENCE_FOR_MORE.scrolls ? 'stuck' : 'end';
  return (await cameWithin(PATIENCE_FOR_MORE.promised)) ? 'more' : isPromised() ? 'stuck' : 'end';
}
