// What a turn says, for the backend to convert: its questions, and its reply's markup.

/** An icon is smaller than this, in pixels. */
const SMALLEST_PICTURE = 48;

/** @param {Element} element */
function isPicture(element) {
  const { width, height } = element.getBoundingClientRect();
  return element.matches('img, canvas, video, iframe') && Math.min(width, height) >= SMALLEST_PICTURE;
}

/** The markup of our turn's reply. @param {(string | null)[]} codeBlocks */
function replyHtml(codeBlocks) {
  const parts = ourTurn()?.parts ?? [];
  if (comparesAnswers(parts)) throw new Refusal('CHOICE_NEEDED');
  return replyMarkup(parts, codeBlocks);
}

/**
 * The replies in a turn, with what the page draws beside them, such as a generated image.
 * @param {Element[]} parts
 * @param {(string | null)[]} codeBlocks The full text of each code editor on the page, where known.
 */
function replyMarkup(parts, codeBlocks) {
  const replies = repliesIn(parts);
  const isBeside = (/** @type {Element} */ element) => !isWithin(element, 'user_message') && !element.matches(css('research_frame')) && !replies.some((reply) => reply.contains(element));
  const pictures = parts.flatMap((part) => visible('img, canvas, video, iframe', part)).filter((element) => isBeside(element) && isPicture(element) && !element.closest('[aria-hidden="true"]'));
  const pieces = [...replies, ...pictures].sort((one, other) => (comesAfter(one, other) ? 1 : -1));
  return pieces.map((piece) => `<div>${copyWithWholeCode(piece, codeBlocks).outerHTML}</div>`).join('');
}

/** @param {Element} element @param {(string | null)[]} codeBlocks */
function copyWithWholeCode(element, codeBlocks) {
  const editors = [...document.querySelectorAll(css('code_editor'))];
  // An image that is cloned into this document would be fetched again.
  const copy = document.implementation.createHTMLDocument().importNode(element, true);
  const copies = copy.querySelectorAll(css('code_editor'));
  element.querySelectorAll(css('code_editor')).forEach((editor, index) => {
    const text = codeBlocks[editors.indexOf(editor)];
    if (typeof text === 'string') copies[index].textContent = text;
  });
  return copy;
}

/** @typedef {{text: string} | {html: string} | {attached: string}} Piece */

/** Each question in a part of a turn. @param {Element} part @param {(string | null)[]} codeBlocks */
function questionsIn(part, codeBlocks) {
  const inner = findAll('user_message', part);
  return (inner.length === 0 && part.matches(css('user_message')) ? [part] : inner).map((question) => piecesOf(question, codeBlocks));
}

/**
 * All that a question shows, in order: typed text as it is, rendered text as markup, and attachments by name.
 * @param {Node} node @param {(string | null)[]} codeBlocks @returns {Piece[]}
 */
function piecesOf(node, codeBlocks) {
  if (node instanceof Text) return node.data.trim() ? [{ text: node.data.trim() }] : [];
  if (!(node instanceof Element) || !isSeen(node) || node.matches(`script, style, svg, ${css('turn_actions')}`)) return [];
  if (node.matches(css('upload_tile'))) return [{ attached: node.getAttribute('aria-label') ?? titleOf(node) }];
  if (isPicture(node)) return [{ attached: node.getAttribute('alt') || 'a picture' }];
  // A button that unfolds the question is not part of it, but one that opens an attachment holds it.
  const unfolds = node.matches('button[aria-expanded]') || (node.localName === 'button' && isLabelled(node, 'show_more'));
  if (unfolds && !node.querySelector(`img, ${css('upload_tile')}`)) return [];
  const isTyped = node.matches(css('user_text'));
  if (node.matches(`${css('user_markdown')}, p, pre, ul, ol, table`) || (isTyped && node.querySelector('br, p, pre, img'))) {
    const copy = copyWithWholeCode(node, codeBlocks);
    copy.normalize();
    // A blank line that the person typed is a new paragraph.
    for (const second of copy.querySelectorAll('p br + br')) {
      if (second.previousSibling?.nodeName === 'BR') second.replaceWith(document.createElement('p'));
    }
    return [{ html: copy.outerHTML }];
  }
  return isTyped ? [{ text: node.textContent ?? '' }] : [...node.childNodes].flatMap((child) => piecesOf(child, codeBlocks));
}
