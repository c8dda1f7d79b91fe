// The conversation: which turn is ours, and how it stands. Turns are known by id, never by count.

/** @typedef {{model?: string, effort?: string, deepResearch?: boolean}} Choice */
/** @typedef {{token: string, line: string, url: string | null, earlierTurns: string[], selected: Choice}} Intent */

/** A text longer than these is an answer, whatever words it has. */
const LONGEST_EXCUSE = 400;
const LONGEST_ERROR = 200;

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

/**
 * The page's own texts at the end of a turn. Thinking and tool rows come before the reply, and may
 * speak of anything.
 * @param {Element[]} parts
 */
function cardsIn(parts) {
  const reply = repliesIn(parts).at(-1);
  const skip = [css('user_message'), css('reply_text')].join(',');
  const nodes = parts.filter((part) => !part.matches(css('user_message'))).flatMap((part) => textNodes(part, skip));
  return nodes.filter((node) => !reply || comesAfter(node, reply)).map((node) => node.textContent ?? '');
}

/** @param {Node} node @param {Element} earlier */
function comesAfter(node, earlier) {
  return !earlier.contains(node) && !!(earlier.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING);
}

/** Whether one of the texts is a notice of this kind, and does not merely mention one. @param {string[]} texts @param {string} name */
function announces(texts, name) {
  const notices = texts.filter((text) => text.length <= LONGEST_ERROR).map(plain);
  return notices.some((notice) => plainPhrases[name].some((phrase) => notice.startsWith(phrase)));
}

/** Whether the row of actions that ends an answer is there. @param {Element[]} parts */
function hasActions(parts) {
  const reply = repliesIn(parts).at(-1);
  const follows = (/** @type {Element} */ element) => !!reply && comesAfter(element, reply);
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
 * @param {string[]} banners The page's notices outside all turns.
 * @returns {{state: 'running' | 'silent' | 'interrupted' | 'ended', size?: number, notice?: string}}
 */
function turnState({ parts, last }, banners) {
  const written = repliesIn(parts).map((reply) => reply.textContent).join(' ');
  const cards = [...cardsIn(parts), ...(last ? banners : [])];
  const shows = (/** @type {string} */ name) => announces([...cards, written], name);
  const ended = (/** @type {string | undefined} */ notice) => ({ state: /** @type {const} */ ('ended'), size: written.length, notice });

  // The marker can outlive a dead stream, so it counts alone only where a draft hides Stop.
  const marked = hasState(parts, 'turn_running');
  const working = last && (!!stopButton() || (marked && findEditors().some((found) => draftOf(found))));
  const finished = !working && !marked && (hasState(parts, 'turn_complete') || hasActions(parts));
  if (!working && comparesAnswers(parts)) return { state: 'silent' };
  if (shows('interrupted')) return { state: 'interrupted' };
  if (!(last && stopButton())) {
    if (mentions(cards.join(' '), 'chat_full')) return ended('CHAT_FULL');
    if (shows('turn_failed') || hasState(parts, 'turn_cancelled')) return ended('TURN_FAILED');
  }
  if (!finished) {
    // The notice may be in a language that we do not know, so it is also recognised by its structure.
    const nearby = last ? findAll('alert', document, (alert) => isOutsideTurns(alert) && !isWithin(alert, 'dialog', 'sidebar')) : [];
    const alerts = [...findInAnswer(parts, 'alert'), ...nearby.filter((alert) => !working && alert.querySelector('button'))].filter((alert) => !isWithin(alert, 'unseen_text', 'approval') && alert.textContent?.trim());
    const offersRetry = alerts.some((alert) => alert.querySelector('button')) || parts.some((part) => visible('button', part).some((button) => isLabelled(button, 'retry')));
    if (offersRetry && !working && !marked) return ended('TURN_FAILED');
    return { state: alerts.length > 0 ? 'interrupted' : working ? 'running' : 'silent' };
  }
  if (mentions(written, 'safety_block')) return ended('SAFETY_BLOCK');
  if (mentions(written, 'tools_refused')) return ended('TOOLS_REFUSED');
  return ended(written.length <= LONGEST_EXCUSE && mentions(written, 'refusal_hint') ? 'CALL_REFUSED' : undefined);
}

/**
 * Whether the turn shows two answers for a person to choose between. They are known by the button
 * that chooses, or in any language by standing side by side.
 * @param {Element[]} parts
 */
function comparesAnswers(parts) {
  const buttons = parts.flatMap((part) => [...part.querySelectorAll('button')]);
  const chooses = (/** @type {Element} */ button) => button.matches(css('prefer_answer')) || isLabel(button.textContent, 'prefer_answer');
  if (buttons.some((button) => chooses(button) && isVisible(button))) return true;
  const replies = repliesIn(parts);
  const boxes = replies.length > 1 ? replies.map((reply) => reply.getBoundingClientRect()).filter((box) => box.width > 0) : [];
  return boxes.some((one) => boxes.some((other) => one.right <= other.left && one.top < other.bottom && other.top < one.bottom));
}

function researchFrame() {
  return findInAnswer(ourTurn()?.parts ?? [], 'research_frame').at(-1) ?? null;
}
