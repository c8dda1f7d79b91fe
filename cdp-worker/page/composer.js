// Writing a message in the composer, and reading it back.

/** @typedef {{line: string, body: string | null, mention: string | null, research: boolean, uploads: number}} Expected */

/** Where the message was begun, and how the buttons looked while the editor was empty. */
let begun = { place: '', lastTurn: /** @type {string | undefined} */ (undefined), buttons: /** @type {string[]} */ ([]) };
/** @type {{token: string, expected: Expected, selected: Choice} | null} */
let sealed = null;
/** Our click leaves the focus on it, though the page may have made it Stop or Voice since. @type {Element | undefined} */
let lastSend;

const findEditors = untilPageChanges(() => {
  return findAll('editor', document, isOutsideTurns);
});

function editor() {
  const found = only(findEditors(), 'the editor');
  if (!found) throw new Refusal('SEND_FAILED', 'the editor went away');
  return found;
}

/** @param {Element} [from] */
function composer(from = editor()) {
  const form = from.closest(css('composer'));
  if (!form) throw new Refusal('UNKNOWN_LAYOUT', 'the editor is in no form');
  return form;
}

/** @param {Element} button */
function isStop(button) {
  return button.matches(css('stop')) || isLabelled(button, 'stop');
}

const stopButton = untilPageChanges(() => {
  const forms = findEditors().flatMap((found) => found.closest(css('composer')) ?? []);
  return forms.flatMap((form) => visible('button', form)).find(isStop);
});

const buttonLooks = untilPageChanges(() => visible('button', composer()).map((button) => button.outerHTML));

/** Send is the button that typing brought out. That holds in any language, and is never true of Voice. */
const sendButton = untilPageChanges(() => {
  const changed = visible('button', composer()).filter((button) => !begun.buttons.includes(button.outerHTML) && !isStop(button) && !isWithin(button, 'editor', 'upload_tile'));
  const matching = (/** @type {string} */ name) => changed.filter((button) => button.matches(css(name)));
  if (matching('send').length > 0) return only(matching('send'), 'Send');
  const plausible = changed.filter((button) => !button.matches(css('not_send')));
  const primary = plausible.filter((button) => button.matches(css('primary_button')));
  return only(primary.length > 0 ? primary : plausible.filter((button) => button === visible('button', composer()).at(-1)), 'Send');
});

/** @param {Element} from @returns {{text: string, chips: Element[]}} */
function contents(from) {
  /** @type {Element[]} */
  const chips = [];
  /** @param {Node} node @returns {string} */
  const read = (node) => {
    if (!(node instanceof Element)) return node.textContent ?? '';
    if (node.matches(css('chip'))) {
      // Editors put blank spacers beside a chip.
      if (plain(node.textContent)) chips.push(node);
      return '';
    }
    if (node.localName === 'br') return node.nextSibling ? '\n' : '';
    const inner = [...node.childNodes].map(read).join('');
    return node.matches('p, div') ? `${inner}\n` : inner;
  };
  const text = [...from.childNodes].map(read).join('');
  return { text: text.replace(/[\uFEFF\u200B]/g, '').replace(/\u00A0/g, ' ').trim(), chips };
}

const editorContents = untilPageChanges(() => contents(editor()));

/** @param {Element} from */
function uploadTiles(from) {
  return findAll('upload_tile', from.closest(css('composer')) ?? from);
}

/** @param {Element} chip */
function isResearchChip(chip) {
  return chip.matches(css('research_chip')) || !!chip.querySelector(css('research_chip'));
}

/** @param {Element} chip @param {string} name */
function isChipOf(chip, name) {
  return plain(attribute(chip, 'chip_name') ?? readable(chip)).replace(/^@/, '') === plain(name);
}

/** How the composer differs from what it should hold, if it does. @param {Expected} expected */
function mismatch({ line, body, mention, research, uploads }) {
  const { text, chips } = editorContents();
  if (!text.startsWith(line) || text.slice(line.length).trimStart() !== (body ?? '').trim()) return 'the editor does not hold the message as it was written';
  const apps = chips.filter((chip) => !isResearchChip(chip));
  if (mention ? apps.length !== 1 || !isChipOf(apps[0], mention) : apps.length > 0) return 'the editor does not hold the right app';
  if (chips.length - apps.length !== Number(research)) return 'deep research is not set as it was asked';
  return uploadTiles(editor()).length === uploads ? null : 'the composer does not hold the right files';
}

function place() {
  return conversationId() ?? location.pathname;
}

function requireSamePlace() {
  requireClearWay();
  if (place() !== begun.place || turnIds().at(-1) !== begun.lastTurn) throw new Refusal('SEND_FAILED', 'the chat changed while the message was being written');
}

/** Typed text goes wherever the focus is, so put it at the editor's end. */
function focusEditor() {
  requireSamePlace();
  if (document.activeElement !== editor()) focusAtEnd(editor());
  if (document.activeElement !== editor()) throw new Refusal('DIALOG_IN_THE_WAY', 'the editor cannot be focused');
}

/** @param {HTMLElement} target */
function focusAtEnd(target) {
  target.focus({ preventScroll: true });
  const end = target.lastElementChild ?? target;
  getSelection()?.collapse(end, end.childNodes.length);
}

/** The last turn when each editor was focused ahead. @type {WeakMap<Element, string | null>} */
const focusedAhead = new WeakMap();

/**
 * Gives a waiting editor the focus, as that and the redraw after it would otherwise delay the send.
 * Only once for each turn, and never from under a person or out of a menu.
 */
function focusAhead() {
  const [target] = findEditors();
  const holder = document.activeElement;
  const isFree = holder === document.body || holder === lastSend;
  if (!target || !isFree || personAt > 0 || obstacle() || draftOf(target)) return;
  const lastTurn = turnIds().at(-1) ?? null;
  if (focusedAhead.get(target) === lastTurn) return;
  focusedAhead.set(target, lastTurn);
  focusAtEnd(target);
}

/** Empties the editor, but only if it holds what the caller judged to be ours. @param {string} draft */
async function clearEditor(draft) {
  sealed = null;
  const isEmpty = () => !editorContents().text && editorContents().chips.length === 0;
  if (isEmpty()) return;
  if (approvalCard()) throw new Refusal('APPROVAL_NEEDED');
  if (draftOf(editor()) !== draft) throw new Refusal('PAGE_LOADING', 'the draft changed');
  editor().focus();
  getSelection()?.selectAllChildren(editor());
  document.execCommand('delete');
  if (!(await until(isEmpty, 2000))) throw new Refusal('SEND_FAILED', 'a leftover draft could not be cleared');
  // Lets the page put its buttons back.
  await new Promise((resolve) => setTimeout(resolve, 50));
}

/** Enough of a draft to tell whose it is. @param {Element} from */
function draftOf(from) {
  return contents(from).text.slice(0, 400).toWellFormed();
}

/** Starts a message in an empty editor. @param {string} url @param {string} draft @param {boolean} withMention */
async function begin(url, draft, withMention) {
  requireClearWay();
  if (location.href !== url) throw new Refusal('PAGE_LOADING', 'the tab moved');
  await clearEditor(draft);
  const earlierTurns = turnIds().slice(-50);
  begun = { place: place(), lastTurn: earlierTurns.at(-1), buttons: buttonLooks() };
  focusEditor();
  if (withMention) beginMention();
  return { earlierTurns, inWorkMode: isInWorkMode() };
}

/** Pasting keeps line breaks from acting as Enter. Says whether the text arrived exactly. @param {Expected} expected */
async function pasteBody(expected) {
  focusEditor();
  const clipboardData = new DataTransfer();
  clipboardData.setData('text/plain', `\n${expected.body}`);
  editor().dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }));
  await until(() => editorContents().text !== expected.line, 500);
  return !mismatch(expected);
}

/** @param {string} name @param {string} text */
async function upload(name, text) {
  requireSamePlace();
  const input = /** @type {HTMLInputElement | undefined} */ (only([...composer().querySelectorAll(css('file_input'))], 'the file input'));
  if (!input) throw new Refusal('SEND_FAILED', 'the composer takes no files');
  const transfer = new DataTransfer();
  transfer.items.add(new File([text], name, { type: 'text/markdown' }));
  input.files = transfer.files;
  input.dispatchEvent(new Event('change', { bubbles: true }));
  if (!(await until(() => uploadTiles(editor()).length > 0, 10_000))) throw new Refusal('SEND_FAILED', 'the page did not take the file');
}

/**
 * Waits until the message reads back exactly and Send is ready. Aims at Send, if it is within reach.
 * @param {Intent} intent @param {Expected} expected @param {number} milliseconds @param {boolean} mayAim
 */
async function seal(intent, expected, milliseconds, mayAim) {
  const { token } = intent;
  const readsBack = () => (requireSamePlace(), !mismatch(expected));
  if (!(await until(readsBack, 1500))) throw new Refusal('SEND_FAILED', mismatch(expected) ?? undefined);
  if (!(await until(sendButton, 2500))) throw new Refusal('UNKNOWN_LAYOUT', 'no button looks like Send');
  sealed = { token, expected, selected: intent.selected };
  const button = await until(() => readySendButton(token), milliseconds);
  if (!button) throw new Refusal('SEND_FAILED', 'Send stayed disabled');
  lastSend = button;
  witness(token, () => {
    if (sealed?.token === token) sealed = null;
  });
  return mayAim && isReachable(button) ? aimAt(button, () => followAndFindSend(intent)) : null;
}

/** From when a click is on its way, reports are about this message. @param {Intent} intent */
function followAndFindSend(intent) {
  if (sealed?.token === intent.token) follow(intent);
  return readySendButton(intent.token);
}

/** Send, if clicking it now would send exactly the sealed message to its chat. @param {string} token */
function readySendButton(token) {
  requireSamePlace();
  const wrong = sealed?.token === token ? mismatch(sealed.expected) : 'the message was withdrawn';
  if (wrong) throw new Refusal('SEND_FAILED', wrong);
  if (isInWorkMode()) throw new Refusal('SEND_FAILED', 'the composer went into Work mode');
  if (sealed && hasEffortChanged(sealed.selected)) throw new Refusal('SEND_FAILED', 'the picker went over to another effort');
  const button = sendButton();
  return button && isEnabled(button) && findAll('upload_busy', composer()).length === 0 ? button : undefined;
}

let rehearsed = false;

/** Runs the checks of a send once, giving no input, so that a waiting tab has them compiled. */
function rehearse() {
  if (rehearsed || findEditors().length !== 1) return;
  rehearsed = true;
  try {
    mismatch({ line: '', body: null, mention: null, research: false, uploads: 0 });
    [isInWorkMode, sendButton, () => listedRows(() => true), () => findAll('upload_busy'), () => isReachable(editor())].forEach((check) => check());
  } catch {
    // Whatever is wrong is reported when a message is written.
  }
}

/** Stop, if it would stop the followed turn. */
function ourStopButton() {
  return ourTurn()?.last && !approvalCard() ? stopButton() : undefined;
}
