// The composer on real ProseMirror. `npm run bundle` packs it; the page uses it when it is loaded.

import { baseKeymap, splitBlock } from 'prosemirror-commands';
import { keymap } from 'prosemirror-keymap';
import { Fragment, Schema, Slice } from 'prosemirror-model';
import { EditorState } from 'prosemirror-state';
import { EditorView } from 'prosemirror-view';
/** @import { Node } from 'prosemirror-model' */
/** @import { EditorFactory, EditorHooks, Part } from '../page/types.js' */

/** @param {EditorHooks} hooks */
function createSchema(hooks) {
  return new Schema({
    nodes: {
      doc: { content: 'paragraph+' },
      paragraph: { content: 'inline*', parseDOM: [{ tag: 'p' }], toDOM: () => ['p', 0] },
      text: { group: 'inline' },
      chip: {
        group: 'inline',
        inline: true,
        atom: true,
        attrs: { app: {} },
        toDOM: (node) => hooks.chip(node.attrs.app),
      },
    },
    marks: { pasted: { inclusive: false, toDOM: () => hooks.pastedSpan() } },
  });
}

/**
 * One paragraph for each line.
 * @param {Schema} schema
 * @param {Part[]} parts
 */
function toParagraphs(schema, parts) {
  /** @type {Node[][]} */
  const lines = [[]];
  for (const part of parts) {
    if ('app' in part) {
      lines[lines.length - 1].push(schema.node('chip', { app: part.app }));
      continue;
    }
    const marks = part.pasted ? [schema.mark('pasted')] : [];
    part.text.split('\n').forEach((text, index) => {
      if (index > 0) lines.push([]);
      if (text) lines[lines.length - 1].push(schema.text(text, marks));
    });
  }
  return Fragment.from(lines.map((line) => schema.node('paragraph', null, line)));
}

/**
 * @param {Node} doc
 * @returns {Part[]}
 */
function toParts(doc) {
  return doc.children.flatMap((paragraph, index) => [
    ...(index > 0 ? [{ text: '\n', pasted: false }] : []),
    ...paragraph.children.map((node) =>
      node.isText ? { text: node.textContent, pasted: node.marks.length > 0 } : { app: node.attrs.app },
    ),
  ]);
}

/** @type {EditorFactory} */
const createProseMirrorEditor = (element, hooks) => {
  const schema = createSchema(hooks);
  const givenClasses = element.className;
  const view = new EditorView(
    { mount: element },
    {
      state: EditorState.create({ schema, plugins: [keymap({ ...baseKeymap, 'Shift-Enter': splitBlock })] }),
      handleKeyDown: (_, event) => hooks.onKey(event),
      handlePaste(_, event) {
        if (event.clipboardData) hooks.onPaste(event.clipboardData);
        return true;
      },
      dispatchTransaction(transaction) {
        view.updateState(view.state.apply(transaction));
        if (transaction.docChanged && !transaction.getMeta('silent')) hooks.onChange();
      },
    },
  );
  // ProseMirror has just added its own class, which the page may have renamed.
  element.className = givenClasses;

  return {
    kind: 'proseMirror',
    parts: () => toParts(view.state.doc),
    setParts(parts) {
      const { tr, doc } = view.state;
      view.dispatch(tr.replaceWith(0, doc.content.size, toParagraphs(schema, parts)).setMeta('silent', true));
    },
    textBeforeCaret() {
      return view.state.selection.$from.nodeBefore?.text ?? '';
    },
    insert(parts, replacing = 0) {
      const { tr, selection } = view.state;
      tr.delete(selection.from - replacing, selection.from);
      view.dispatch(tr.replaceSelection(new Slice(toParagraphs(schema, parts), 1, 1)));
      view.focus();
    },
  };
};

Object.assign(globalThis, { createProseMirrorEditor });
