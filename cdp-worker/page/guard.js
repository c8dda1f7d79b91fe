// The guard, which stands between our input and the page. The page can change after a click is aimed,
// so each click is checked again as it lands, and swallowed if it would hit anything but its target.

/** @typedef {{x: number, y: number}} Point */

const POINTER_EVENTS = ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click'];

/** @type {(Point & {allows: (target: Element) => boolean}) | null} */
let aimed = null;
/** @type {string | null} */
let expectedKey = null;
/** When a person last clicked or typed here, if one has. */
let personAt = 0;
/** Counts the events that could have sent a message. A message is proven unsent if this has not changed. */
let possibleSends = 0;
/** Counts our mouse presses that were let through. A press is no click until its release. */
let presses = 0;

/** @param {Element} element @returns {Point} */
function centre(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return { x: Math.floor(left + width / 2), y: Math.floor(top + height / 2) };
}

/** @param {Element} element */
function isReachable(element) {
  const { x, y } = centre(element);
  return element.contains(document.elementFromPoint(x, y));
}

/**
 * Readies the guard for one click, and gives the point to click.
 * @param {() => Element | undefined} target Found afresh, as the page may redraw it.
 * @param {string} what
 */
async function aim(target, what) {
  const reachable = () => {
    const element = target();
    if (element && !isReachable(element)) element.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
    return element && isReachable(element) ? element : undefined;
  };
  const element = await until(reachable, 2000);
  if (!element) {
    const covered = target();
    if (!covered) throw new Refusal('SEND_FAILED', `${what} went away`);
    const { x, y } = centre(covered);
    const cover = document.elementFromPoint(x, y);
    throw new Refusal('DIALOG_IN_THE_WAY', `${cover ? describe(cover) : 'something'} covers ${what}`);
  }
  const point = centre(element);
  aimed = { ...point, allows: (hit) => !approvalCard() && !!target()?.contains(hit) };
  return point;
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function notePerson() {
  possibleSends += 1;
  if (personAt > 0 && performance.now() - personAt < 1000) return;
  personAt = performance.now();
  // Report it at once, as this click may leave the page.
  push();
}

/** @param {Event} event */
function onPointer(event) {
  if (!event.isTrusted || !(event instanceof MouseEvent) || !(event.target instanceof Element)) return;
  const ours = aimed && Math.abs(event.clientX - aimed.x) < 1 && Math.abs(event.clientY - aimed.y) < 1;
  if (!aimed || !ours) return notePerson();
  if (!allowed(aimed, event.target)) swallow(event);
  else if (event.type.endsWith('down')) presses += 1;
  else possibleSends += 1;
  if (event.type === 'click') aimed = null;
}

/** @param {{allows: (target: Element) => boolean}} click @param {Element} target */
function allowed(click, target) {
  try {
    return click.allows(target);
  } catch {
    return false;
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!event.isTrusted) return;
  if (event.key !== expectedKey) return notePerson();
  expectedKey = null;
  // Escape would deny the approval.
  if (approvalCard()) swallow(event);
}

/** @param {string} key */
function expectKey(key) {
  if (approvalCard()) throw new Refusal('APPROVAL_NEEDED');
  expectedKey = key;
  return { key };
}

/**
 * Keeps the record of one attempt to send, for as long as the page lives. It answers by DOM event,
 * which reaches it even from the world of a later daemon.
 * @param {string} token @param {() => void} revoke
 */
function recordAttempt(token, revoke) {
  const before = { possibleSends, presses };
  addEventListener(`handoff-known-${token}`, (event) => event.preventDefault());
  addEventListener(`handoff-unpressed-${token}`, (event) => presses === before.presses && event.preventDefault());
  addEventListener(`handoff-withdraw-${token}`, (event) => {
    revoke();
    if (possibleSends === before.possibleSends) event.preventDefault();
  });
}

/** Makes sure that the attempt sends nothing from now on, and says whether it could have before. @param {string} token */
function withdraw(token) {
  const affirmed = (/** @type {string} */ question) => !dispatchEvent(new Event(`handoff-${question}-${token}`, { cancelable: true }));
  if (affirmed('withdraw')) return affirmed('unpressed') ? 'untouched' : 'pressed';
  return affirmed('known') ? 'touched' : 'forgotten';
}

function installGuard() {
  for (const type of POINTER_EVENTS) addEventListener(type, onPointer, true);
  addEventListener('keydown', onKey, true);
  addEventListener('submit', () => (possibleSends += 1), true);
}
