// The conversation: which turn is ours, and how it stands. Turns are known by id, never by count.

/** @typedef {{token: string, line: string, url: string | null, earlierTurns: string[]}} Intent */

/** A reply longer than this is an answer, even if it quotes a notice. */
const LONGEST_NOTICE = 400;
const LONGEST_ERROR = 160;

/** @type {{intent: Intent, turnId: string | null} | null} */
let followed = null;

/** @param {Intent | null} intent */
function follow(intent) {
  if (intent?.token !== followed?.intent.token) followed = intent && { intent, turnId: null };
}

function turns() {
  const exchanges = findAll('exchange');
  const all = exchanges.length > 0 ? exchanges : findAll('section');
  return all.filter((turn, index) => index === 0 || !all[index - 1].contains(turn));
}

function turnIds() {
  return turns().flatMap((turn) => attribute(turn, 'turn_id') ?? []);
}

/** @param {Element} turn */
function questionIn(turn) {
  return turn.matches(css('user_message')) ? turn : turn.querySelector(css('user_message'));
}

/**
 * The parts of the followed message's turn. `receipt`: its text was seen in a new message.
 * @returns {{parts: HTMLElement[], receipt: boolean, last: boolean} | null}
 */
function ourTurn() {
  if (!followed) return null;
  const { intent, turnId } = followed;
  const all = turns();
  const ids = all.map((turn) => attribute(turn, 'turn_id') ?? '');
  const earlier = ids.findLastIndex((id) => intent.earlierTurns.includes(id));
  let start = all.findIndex((turn, index) => index > earlier && plain(questionIn(turn)?.textContent ?? '').includes(plain(intent.line)));
  if (start >= 0) followed.turnId = ids[start] || null;
  else if (turnId) start = ids.indexOf(turnId);
  const receipt = start >= 0;

  // The page can draw a new turn without its question. It is ours only if nothing else could be.
  const inKnownPlace = intent.url ? earlier >= 0 && ids[earlier] === intent.earlierTurns.at(-1) : !all.some(questionIn);
  if (!receipt && inKnownPlace && earlier + 1 < all.length && !questionIn(all[earlier + 1])) start = earlier + 1;
  if (start < 0) return null;

  const end = all.findIndex((turn, index) => index > start && (turn.matches(css('exchange')) || questionIn(turn)));
  return { parts: all.slice(start, end < 0 ? undefined : end), receipt, last: end < 0 };
}

/** @param {Element[]} parts @param {string} name */
function findInAnswer(parts, name) {
  return parts.flatMap((part) => findAll(name, part, (element) => !isWithin(element, 'user_message')));
}

/** @param {Element[]} parts */
function repliesIn(parts) {
  const replies = findInAnswer(parts, 'reply').filter((reply) => !isWithin(reply, 'reply_status'));
  return replies.filter((reply) => !replies.some((other) => other !== reply && other.contains(reply)));
}

/** The text of a turn that neither a person nor the model wrote. @param {Element[]} parts */
function cardsIn(parts) {
  const replies = new Set(repliesIn(parts));
  const isWritten = (/** @type {Node} */ node) => [...replies].some((reply) => reply.contains(node));
  const skip = [css('user_message'), knowledge.selectors.reply[0]].join(',');
  const nodes = parts.filter((part) => !part.matches(css('user_message'))).flatMap((part) => textNodes(part, skip));
  return nodes.filter((node) => !isWritten(node)).map((node) => node.textContent).join(' ');
}

/** Whether the row of actions that ends an answer is there. @param {Element[]} parts */
function hasActions(parts) {
  const reply = repliesIn(parts).at(-1);
  const follows = (/** @type {Element} */ element) => !!reply && !reply.contains(element) && !!(reply.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING);
  const marked = parts.flatMap((part) => [...part.querySelectorAll(css('turn_actions'))]);
  if (marked.some(follows)) return true;
  const buttons = parts.flatMap((part) => [...part.querySelectorAll('button')]).filter(follows);
  const isIcon = (/** @type {Element | null} */ element) => element?.localName === 'button' && !element.textContent?.trim();
  return buttons.some((button) => isLabelled(button, 'copy') || (isIcon(button) && isIcon(button.nextElementSibling)));
}

/** @param {Element[]} parts @param {string} name */
function hasState(parts, name) {
  return parts.some((part) => part.matches(css(name)) || part.querySelector(css(name)));
}

/**
 * @param {{parts: HTMLElement[], last: boolean}} turn
 * @param {string} banners The page's notices outside all turns.
 * @returns {{state: 'running' | 'silent' | 'interrupted' | 'ended', size?: number, notice?: string}}
 */
function turnState({ parts, last }, banners) {
  const written = repliesIn(parts).map((reply) => reply.textContent).join(' ');
  const cards = `${cardsIn(parts)} ${last ? banners : ''}`;
  const relayed = written.length <= LONGEST_NOTICE ? written : '';
  const isWholeReply = (/** @type {string} */ name) => written.length <= LONGEST_ERROR && knowledge.phrases[name].some((phrase) => plain(written).startsWith(plain(phrase)));
  const shows = (/** @type {string} */ name) => mentions(cards, name) || isWholeReply(name);
  const ended = (/** @type {string | undefined} */ notice) => ({ state: /** @type {const} */ ('ended'), size: written.length, notice });

  const working = (last && !!stopButton()) || hasState(parts, 'turn_running');
  const finished = !working && (hasState(parts, 'turn_complete') || hasActions(parts));
  if (shows('interrupted')) return { state: 'interrupted' };
  if (!(last && stopButton())) {
    if (mentions(cards, 'chat_full')) return ended('CHAT_FULL');
    if (shows('turn_failed') || hasState(parts, 'turn_cancelled')) return ended('TURN_FAILED');
  }
  if (!finished) {
    // The notice may be in a language that we cannot read, but its form still tells.
    const nearby = last ? findAll('alert', document, (alert) => isOutsideTurns(alert) && !isWithin(alert, 'dialog', 'sidebar')) : [];
    const alerts = [...findInAnswer(parts, 'alert'), ...nearby.filter((alert) => !working && alert.querySelector('button'))].filter((alert) => !isWithin(alert, 'unseen_text', 'approval') && alert.textContent?.trim());
    const offersRetry = alerts.some((alert) => alert.querySelector('button')) || parts.some((part) => visible('button', part).some((button) => isLabelled(button, 'retry')));
    if (offersRetry && !working) return ended('TURN_FAILED');
    return { state: alerts.length > 0 ? 'interrupted' : working ? 'running' : 'silent' };
  }
  if (mentions(relayed, 'safety_block')) return ended('SAFETY_BLOCK');
  return ended(mentions(relayed, 'tools_refused') ? 'TOOLS_REFUSED' : undefined);
}

/**
 * The markup of our turn's reply.
 * @param {(string | null)[]} codeBlocks The full text of each code editor on the page, where known.
 */
function replyHtml(codeBlocks) {
  const editors = [...document.querySelectorAll(css('code_editor'))];
  return repliesIn(ourTurn()?.parts ?? []).map((reply) => {
    const copy = /** @type {Element} */ (reply.cloneNode(true));
    const copies = copy.querySelectorAll(css('code_editor'));
    reply.querySelectorAll(css('code_editor')).forEach((editor, index) => {
      const text = codeBlocks[editors.indexOf(editor)];
      if (typeof text === 'string') copies[index].textContent = text;
    });
    return copy.outerHTML;
  }).join('');
}

function researchFrame() {
  return findInAnswer(ourTurn()?.parts ?? [], 'research_frame').at(-1) ?? null;
}
