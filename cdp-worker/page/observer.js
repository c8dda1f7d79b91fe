// Pushes the page's state whenever it changes, and takes the backend's calls.

/** A page that has been still for this long will not finish loading by waiting. */
const STILL = 2500;
/** A page that has been open for this long has had all the time that it gets to load. */
const LONGEST_LOAD = 15_000;
/** The changes within this time are reported in one push. A streaming reply changes the page constantly. */
const PUSH_DELAY = 50;

const documentId = String(Math.random());
const invalidSelector = Object.values(tables.selectors).flat().find((selector) => !isValidSelector(selector));
let changedAt = performance.now();
let lastPushed = '';
let pushTimer = 0;
let stillTimer = 0;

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
  // An image's tile may have no name. It is ours if the draft is, as a message is typed before its files are added.
  const isOurFile = (/** @type {Element} */ tile) => {
    const names = [tile.getAttribute('aria-label') ?? '', titleOf(tile)];
    return names.some((name) => name.startsWith('ho_')) || (!names.join('') && draftOf(editors[0]).includes('ho_'));
  };
  return {
    ...base,
    obstacle: obstacle(),
    settled: editors.length === 0 && isSettled(),
    overdue: performance.now() >= LONGEST_LOAD,
    editor: editors.length === 1 ? { draft: draftOf(editors[0]), uploads: uploadTiles(editors[0]).map(isOurFile) } : null,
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
  const text = serialise(snapshot());
  if (text !== lastPushed) world.handoffPush((lastPushed = text));
}

function onChange() {
  changedAt = performance.now();
  pushTimer ||= setTimeout(push, PUSH_DELAY);
  // A page becomes settled by not changing, so that needs a timer of its own.
  clearTimeout(stillTimer);
  stillTimer = setTimeout(push, STILL + 10);
}

/** What the backend can call. @type {Record<string, (...parameters: any[]) => unknown>} */
const steps = {
  snapshot, begin, pasteBody, upload, readBack, withdraw, replyHtml, diagnosis, clearEditor,
  leaveWorkMode, beginMention, mentionApp, startResearch,
  beginPicking, openPicker, closePicker, readModel, readEffort, chooseModel, chooseEffort, isSameModel, awaitPickedLabel,
  pageAge: () => Math.ceil(performance.now()),
  awaitSidebar, mountedChats, showLatestTurn, mountedTurns, showOlder,
  follow: (intent) => (follow(intent), push()),
  aimAtSend: (token) => aim(() => readySendButton(token), 'Send'),
  aimAtStop: async () => ((await until(ourStopButton, 3000)) ? aim(ourStopButton, 'Stop') : null),
};

/** @param {string} name @param {unknown[]} parameters */
async function call(name, parameters) {
  try {
    return serialise({ value: (await steps[name](...parameters)) ?? null });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return serialise({ refused: { reason: error.reason, note: error.message || undefined } });
  }
}

function start() {
  // Stops the observer of an earlier daemon. That daemon's guard stays, as it knows what became of its click.
  dispatchEvent(new Event('handoff-takeover'));
  const observer = new MutationObserver(onChange);
  observer.observe(document, EVERY_CHANGE);
  addEventListener('handoff-takeover', () => observer.disconnect());
  document.addEventListener('readystatechange', onChange);
  // The address can change with nothing else.
  /** @type {any} */ (window).navigation?.addEventListener('currententrychange', onChange);
  setTimeout(push, LONGEST_LOAD - performance.now() + 10);
  installGuard();
  world.handoffCall = { call, researchFrame };
  onChange();
}

start();
