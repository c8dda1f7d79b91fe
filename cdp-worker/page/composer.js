// Writing a message in the composer, and reading it back.

/** @typedef {{line: string, body: string | null, mention: string | null, research: boolean, uploads: number}} Expected */

/** Where the message was begun, and how the buttons looked while the editor was empty. */
let begun = { place: '', lastTurn: /** @type {string | undefined} */ (undefined), buttons: /** @type {string[]} */ ([]) };
/** The message that was read back and may be sent. @type {{token: string, expected: Expected, selected: Choice} | null} */
let prepared = null;
/** The addresses of the composer's pictures before our first image was uploaded. @type {string[] | null} */
let picturesBefore = null;

function findEditors() {
  return findAll('editor', document, isOutsideTurns);
}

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

function stopButton() {
  const forms = findEditors().flatMap((found) => found.closest(css('composer')) ?? []);
  return forms.flatMap((form) => visible('button', form)).find(isStop);
}

function buttonMarkup() {
  return visible('button', composer()).map((button) => button.outerHTML);
}

/** Finds Send as the button that appeared or changed when we typed. That works in any language, and never finds Voice. */
function sendButton() {
  const changed = visible('button', composer()).filter((button) => !begun.buttons.includes(button.outerHTML) && !isStop(button) && !isWithin(button, 'editor', 'upload_tile'));
  const matching = (/** @type {string} */ name) => changed.filter((button) => button.matches(css(name)));
  if (matching('send').length > 0) return only(matching('send'), 'Send');
  const plausible = changed.filter((button) => !button.matches(css('not_send')));
  const primary = plausible.filter((button) => button.matches(css('primary_button')));
  return only(primary.length > 0 ? primary : plausible.filter((button) => button === visible('button', composer()).at(-1)), 'Send');
}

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

function editorContents() {
  return contents(editor());
}

/** @param {Element} from */
function uploadTiles(from) {
  const form = from.closest(css('composer')) ?? from;
  const tiles = findAll('upload_tile', form);
  // An image's tile may be no more than its picture.
  const isNew = (/** @type {HTMLImageElement} */ picture) => picturesBefore?.includes(picture.src) === false && !tiles.some((tile) => tile.contains(picture));
  return [...tiles, ...pictures(form).filter(isNew)];
}

/** @param {Element} form */
function pictures(form) {
  return [...form.querySelectorAll('img')].filter((picture) => !isWithin(picture, 'editor'));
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
  requireNoObstacle();
  if (place() !== begun.place || turnIds().at(-1) !== begun.lastTurn) throw new Refusal('SEND_FAILED', 'the chat changed while the message was being written');
}

/** Typed text goes wherever the focus is, so put it at the editor's end. */
function focusEditor() {
  requireSamePlace();
  const target = editor();
  if (document.activeElement !== target) {
    target.focus({ preventScroll: true });
    const end = target.lastElementChild ?? target;
    getSelection()?.collapse(end, end.childNodes.length);
  }
  if (document.activeElement !== editor()) throw new Refusal('DIALOG_IN_THE_WAY', 'the editor cannot be focused');
}

/** Empties the editor, but only if it holds what the caller judged to be ours. @param {string} draft */
async function clearEditor(draft) {
  prepared = null;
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

/** Starts a message in an empty editor. @param {string} url @param {string} draft */
async function begin(url, draft) {
  requireNoObstacle();
  if (location.href !== url) throw new Refusal('PAGE_LOADING', 'the tab moved');
  await clearEditor(draft);
  const earlierTurns = turnIds().slice(-50);
  begun = { place: place(), lastTurn: earlierTurns.at(-1), buttons: buttonMarkup() };
  focusEditor();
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

/** @param {string} name @param {string} type @param {string} content @param {boolean} isBase64 */
async function upload(name, type, content, isBase64) {
  requireSamePlace();
  const inputs = (/** @type {string} */ kind) => /** @type {HTMLInputElement[]} */ ([...composer().querySelectorAll(css(kind))]);
  const isImage = type.startsWith('image/');
  const input = (isImage && only(inputs('image_input'), 'the image input')) || only(inputs('file_input'), 'the file input');
  if (!input) throw new Refusal('SEND_FAILED', 'the composer takes no files');
  if (isImage) picturesBefore ??= pictures(composer()).map((picture) => picture.src);
  const before = uploadTiles(editor()).length;
  const transfer = new DataTransfer();
  transfer.items.add(new File([isBase64 ? decodeBase64(content) : content], name, { type }));
  input.files = transfer.files;
  input.dispatchEvent(new Event('change', { bubbles: true }));
  if (!(await until(() => uploadTiles(editor()).length > before, 10_000))) throw new Refusal('SEND_FAILED', `the page did not take the file ${name}`);
}

/** @param {string} base64 */
function decodeBase64(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/**
 * Waits until the message reads back exactly and Send is ready. From then on the guard keeps a record of the attempt.
 * @param {Intent} intent @param {Expected} expected @param {number} milliseconds
 */
async function readBack(intent, expected, milliseconds) {
  const { token } = intent;
  const readsBack = () => (requireSamePlace(), !mismatch(expected));
  if (!(await until(readsBack, 1500))) throw new Refusal('SEND_FAILED', mismatch(expected) ?? undefined);
  if (!(await until(sendButton, 2500))) throw new Refusal('UNKNOWN_LAYOUT', 'no button looks like Send');
  prepared = { token, expected, selected: intent.selected };
  if (!(await until(() => readySendButton(token), milliseconds))) throw new Refusal('SEND_FAILED', 'Send stayed disabled');
  recordAttempt(token, () => {
    if (prepared?.token === token) prepared = null;
  });
}

/** Send, if clicking it now would send exactly the prepared message to its chat. @param {string} token */
function readySendButton(token) {
  requireSamePlace();
  const wrong = prepared?.token === token ? mismatch(prepared.expected) : 'the message was withdrawn';
  if (wrong) throw new Refusal('SEND_FAILED', wrong);
  if (isInWorkMode()) throw new Refusal('SEND_FAILED', 'the composer went into Work mode');
  if (prepared && hasEffortChanged(prepared.selected)) throw new Refusal('SEND_FAILED', 'the picker went over to another effort');
  const button = sendButton();
  return button && isEnabled(button) && findAll('upload_busy', composer()).length === 0 ? button : undefined;
}

/** Stop, if it would stop the followed turn. */
function ourStopButton() {
  return ourTurn()?.last && !approvalCard() ? stopButton() : undefined;
}
