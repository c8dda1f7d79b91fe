// Pushes the page's state whenever it changes, and takes the worker's calls.

/** A page that has been still for this long will not finish loading by waiting. */
const STILL = 2500;
/** Nor will one that has been open for this long. */
const LONGEST_LOAD = 15_000;
const BETWEEN_STEPS = 60;
/** A running turn changes as a tool call sets out, and reading the page then would slow that call. */
const MID_TURN_PAUSE = 25;
/** A mutation undoes an earlier look at once. This bounds what styles and animations can change unseen. */
const LOOK_HOLDS = 10;
/** These follow another look closely. A message reads back only after a mutation, which has `seal` look again. */
const MAY_REUSE_LOOK = ['begin', 'seal'];

const documentId = String(Math.random());
const invalidSelector = Object.values(knowledge.selectors).flat().find((selector) => !isValidSelector(selector));
let changedAt = performance.now();
let lastPushed = '';
let nextPushAt = 0;
let pushTimer = 0;
let stillTimer = 0;
let lookedAt = -Infinity;
/** Stop, as the last push found it. @type {Element | undefined} */
let pushedStop;
/** The address, if the last push had the receipt. @type {string | undefined} */
let receiptUrl;

function isSettled() {
  const now = performance.now();
  if (document.readyState === 'loading' || visible(css('placeholder')).length > 0) return false;
  // An app that is still starting shows next to nothing.
  const hasContent = visible('button, [contenteditable], textarea, h1, a').length > 0;
  return now >= LONGEST_LOAD || (hasContent && now - changedAt >= STILL);
}

function snapshot() {
  const base = { document: documentId, url: location.href, person: Math.ceil(personAt / 1000), followed: followed?.intent.token ?? null };
  if (invalidSelector) return { ...base, obstacle: { reason: 'SELECTORS_INVALID', note: `${invalidSelector} is not a CSS selector` } };
  const banners = bannerTexts();
  const editors = findEditors();
  const ours = ourTurn();
  const all = turns();
  const fileName = (/** @type {Element} */ tile) => /^ho_/.test(tile.getAttribute('aria-label') ?? '') || /^ho_/.test(titleOf(tile));
  return {
    ...base,
    obstacle: obstacle(),
    settled: editors.length === 0 && isSettled(),
    overdue: performance.now() >= LONGEST_LOAD,
    editor: editors.length === 1 ? { draft: draftOf(editors[0]), uploads: uploadTiles(editors[0]).map(fileName) } : null,
    hasTurns: all.length > 0,
    lastTurn: turnIds().at(-1),
    picked: pickedLabel(),
    usageLimit: mentions([...banners, ...(ours?.parts ?? []).map((part) => readable(part, `${css('user_message')},${css('reply_text')}`))].join(' '), 'usage_limit'),
    turn: ours && {
      ...turnState(ours, banners),
      receipt: ours.receipt,
      model: ours.parts.map((part) => attribute(part, 'reply_model')).findLast(Boolean)?.slice(0, 60),
      researchFrame: !!researchFrame(),
    },
  };
}

/** Half an emoji would make the whole protocol message unreadable. @param {unknown} value */
function serialise(value) {
  return JSON.stringify(value ?? null, (_, part) => (typeof part === 'string' ? part.toWellFormed() : part));
}

function push() {
  clearTimeout(pushTimer);
  pushTimer = 0;
  const start = performance.now();
  forget();
  const state = snapshot();
  const text = serialise(state);
  if (text !== lastPushed) world.handoffPush((lastPushed = text));
  pushedStop = invalidSelector ? undefined : stopButton();
  receiptUrl = 'turn' in state && state.turn?.receipt ? state.url : undefined;
  rehearse();
  if (!invalidSelector) focusAhead();
  // A streaming reply changes the page all the time; keep our share of that time small.
  nextPushAt = start + Math.min(500, 5 * (performance.now() - start));
}

function pushWhenDue() {
  const wait = nextPushAt - performance.now();
  if (wait > 0) pushTimer = setTimeout(pushWhenDue, wait);
  else push();
}

function onChange() {
  changedAt = performance.now();
  // The end of a turn frees its chat, and a new address lets a crash be recovered from. Neither waits.
  const hasMoved = receiptUrl && receiptUrl !== location.href;
  if (pushedStop && (hasMoved || !(pushedStop.isConnected && isStop(pushedStop)))) {
    clearTimeout(pushTimer);
    [pushedStop, nextPushAt, pushTimer] = [undefined, 0, 0];
  }
  pushTimer ||= setTimeout(pushWhenDue, pushedStop && receiptUrl ? MID_TURN_PAUSE : 0);
  stillTimer ||= setTimeout(pushOnceStill, STILL + 10);
}

function pushOnceStill() {
  const wait = changedAt + STILL - performance.now();
  stillTimer = wait > 0 ? setTimeout(pushOnceStill, wait + 10) : 0;
  if (!stillTimer) push();
}

/**
 * Reports the receipt before it replies, as Chrome holds back timers for up to 50 ms after a click.
 * @param {Intent} intent
 */
function endAttempt(intent) {
  const testimony = withdraw(intent.token);
  follow(intent);
  try {
    push();
    if (!ourTurn()?.receipt) nextPushAt = 0;
  } catch {
    // A page that cannot be read must not cost the testimony.
  }
  return testimony;
}

/** @type {Record<string, (...parameters: any[]) => unknown>} */
const steps = {
  snapshot, begin, pasteBody, upload, seal, replyHtml, diagnosis, clearEditor,
  leaveWorkMode, mentionApp, startResearch,
  beginPicking, openPicker, closePicker, readModel, readEffort, chooseModel, chooseEffort, isSameModel, awaitPickedLabel,
  pageAge: () => Math.ceil(performance.now()),
  awaitSidebar, mountedChats, showLatestTurn, mountedTurns, showOlder,
  withdraw: endAttempt,
  follow: (intent) => (follow(intent), push()),
  aimAtSend: (intent) => (follow(intent), aim(() => readySendButton(intent.token), 'Send')),
  aimAtStop: async () => ((await until(ourStopButton, 3000)) ? aim(ourStopButton, 'Stop') : null),
};

function lookAfresh() {
  forget();
  lookedAt = performance.now();
}

/** Does the searches that `begin` needs while the task is still being stored. Gives no input. */
function checkAhead() {
  if (invalidSelector) return;
  lookAfresh();
  [obstacle, turnIds, isInWorkMode, editorContents, buttonLooks, textOutsideMessages].forEach((check) => check());
}

/** @param {string} name @param {unknown[]} parameters */
async function call(name, parameters) {
  if (!MAY_REUSE_LOOK.includes(name) || performance.now() - lookedAt > LOOK_HOLDS) lookAfresh();
  // The steps of a send come in quick succession, and a report between two would only delay the click.
  nextPushAt = Math.max(nextPushAt, performance.now() + BETWEEN_STEPS);
  try {
    return serialise({ value: (await steps[name](...parameters)) ?? null });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return serialise({ refused: { reason: error.reason, note: error.message || undefined } });
  }
}

function start() {
  // The observer of a daemon that is gone has nobody to tell. Its guard stays, as a witness.
  dispatchEvent(new Event('handoff-takeover'));
  const observer = new MutationObserver(onChange);
  observer.observe(document, EVERY_CHANGE);
  addEventListener('handoff-takeover', () => observer.disconnect());
  document.addEventListener('readystatechange', onChange);
  // The address can change with nothing else.
  /** @type {any} */ (window).navigation?.addEventListener('currententrychange', onChange);
  setTimeout(push, LONGEST_LOAD - performance.now() + 10);
  installGuard();
  world.handoffCall = { call, checkAhead, researchFrame };
  onChange();
}

start();
