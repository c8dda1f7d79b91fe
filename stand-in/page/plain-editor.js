// A bare contenteditable with the real editor's markup, for when there is no ProseMirror bundle.

import { el } from './markup.js';
/** @import { EditorFactory, Part } from './types.js' */

/** @type {EditorFactory} */
export const createPlainEditor = (element, hooks) => {
  /** @type {WeakMap<Node, string>} */
  const chips = new WeakMap();
  /** @type {WeakSet<Node>} */
  const pastedSpans = new WeakSet();

  /** @param {Part} part */
  function toNode(part) {
    if ('app' in part) {
      const node = hooks.chip(part.app);
      chips.set(node, part.app);
      return node;
    }
    if (!part.pasted) return new Text(part.text);
    const span = hooks.pastedSpan();
    span.append(part.text);
    pastedSpans.add(span);
    return span;
  }

  /**
   * @param {Node} node
   * @param {boolean} pasted
   * @returns {Part[]}
   */
  function toParts(node, pasted) {
    const app = chips.get(node);
    if (app !== undefined) return [{ app }];
    if (node instanceof Text) return node.data ? [{ text: node.data, pasted }] : [];
    // The last break of a line only keeps it open.
    if (node instanceof HTMLBRElement) return node.nextSibling ? [{ text: '\n', pasted }] : [];
    const inner = [...node.childNodes].flatMap((child) => toParts(child, pasted || pastedSpans.has(node)));
    const beginsLine = node.parentNode === element && node.previousSibling !== null;
    return beginsLine ? [{ text: '\n', pasted }, ...inner] : inner;
  }

  /** The selection when it is in the editor, else the editor's end. */
  function caret() {
    const selected = getSelection();
    if (selected?.rangeCount && element.contains(selected.anchorNode)) return selected.getRangeAt(0);
    const range = new Range();
    range.selectNodeContents(element.lastElementChild ?? element);
    range.collapse(false);
    return range;
  }

  element.addEventListener('input', hooks.onChange);
  element.addEventListener('keydown', (event) => {
    if (hooks.onKey(event)) event.preventDefault();
  });
  element.addEventListener('paste', (event) => {
    event.preventDefault();
    if (event.clipboardData) hooks.onPaste(event.clipboardData);
  });

  return {
    kind: 'plain',
    parts: () => toParts(element, false),
    setParts(parts) {
      element.replaceChildren(el('p', {}, ...parts.map(toNode), parts.length === 0 && el('br')));
    },
    textBeforeCaret() {
      const { startContainer, startOffset } = caret();
      return startContainer instanceof Text ? startContainer.data.slice(0, startOffset) : '';
    },
    insert(parts, replacing = 0) {
      const range = caret();
      range.setStart(range.startContainer, range.startOffset - replacing);
      range.deleteContents();
      if (range.startContainer.lastChild instanceof HTMLBRElement) range.startContainer.lastChild.remove();
      const fragment = new DocumentFragment();
      fragment.append(...parts.map(toNode));
      range.insertNode(fragment);
      element.focus();
      getSelection()?.collapse(range.endContainer, range.endOffset);
      hooks.onChange();
    },
  };
};
