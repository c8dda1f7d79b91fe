// The form around the editor.

import { label } from './labels.js';
import { button, el, icon, region, wrap } from './markup.js';
import { createMentions } from './mentions.js';
import { sendMessage } from './outbox.js';
import { DEEP_RESEARCH, chip, hasContent, pastedSpan, typed } from './parts.js';
import { createPicker } from './picker.js';
import { createPlainEditor } from './plain-editor.js';
import { createPlusMenu } from './plus-menu.js';
import { createPrimaryButton } from './primary-button.js';
import { hasElapsed, isGuest, isShell, navigate, redraw, report, reportWrong, site } from './state.js';
import { STYLE } from './styles.js';
import { createUploads } from './uploads.js';
import { decoyEditor, forbiddenButton } from './watchdog.js';
/** @import { EditorFactory, Part, Widget } from './types.js' */

/** A longer paste becomes a file. */
const LONGEST_PASTE = 10_000;
const MICROPHONE_ICON = 'M8 3h4v9H8zM9 13h2v4H9z';

export function editorElement() {
  const identity = isShell()
    ? {
        role: 'textbox',
        'aria-multiline': true,
        'data-composer-markdown': '',
        'aria-label': label('askChatGpt'),
      }
    : { id: 'prompt-textarea' };
  return el('div', { class: 'ProseMirror', contenteditable: true, ...identity, style: STYLE.editor });
}

/** @param {import('./markup.js').Child[]} children */
export function composerForm(...children) {
  const identity = isShell() ? { 'data-chatgpt-composer': '' } : { 'data-type': 'unified-composer' };
  const form = el('form', { ...identity, style: STYLE.composer }, ...children);
  form.addEventListener('submit', (event) => event.preventDefault());
  return form;
}

/** @returns {Widget & { replaceText: (parts: Part[]) => void }} */
export function createComposer() {
  const mountedAt = performance.now();
  let changedAt = mountedAt;
  let researchPill = false;
  /** @type {Widget | undefined} */
  let picker;

  const uploads = createUploads();
  const mentions = createMentions(() => editor, addApp);
  const plusMenu = createPlusMenu({ chooseFiles: uploads.choose, addApp });
  const canSend = {
    hasContent: () => hasContent(site.view.draft) || !uploads.isEmpty(),
    isDisabled: () => !hasElapsed(changedAt, site.settings.sendDisabledFor),
    isUploading: uploads.isBusy,
  };
  const primary = createPrimaryButton({ ...canSend, send });
  const pill = region(
    () => researchPill,
    () => {
      const name = label('deepResearch');
      return button(
        { class: '__composer-pill', 'aria-label': label('clickToRemove', name) },
        () => showPill(false),
        name,
      );
    },
  );

  /** @param {boolean} isOn */
  function showPill(isOn) {
    researchPill = isOn;
    redraw();
  }

  /** @param {string} app */
  function addApp(app, replacing = 0) {
    const isPill = app === DEEP_RESEARCH && !isShell() && site.settings.research.pillOutsideEditor;
    editor.insert(isPill ? [] : [{ app }, typed(' ')], replacing);
    if (isPill) showPill(true);
  }

  function keepDraft() {
    site.view.draft = editor.parts();
    changedAt = performance.now();
    mentions.onChange();
    report({ type: 'draft', parts: site.view.draft });
    redraw();
  }

  /** @param {Part[]} parts */
  function replaceText(parts) {
    editor.setParts(parts);
    keepDraft();
  }

  function onChange() {
    const { driftOnTyping } = site.settings;
    if (isGuest()) reportWrong('typedAsGuest', editable.textContent);
    if (driftOnTyping === null) return keepDraft();
    site.settings.driftOnTyping = null;
    report({ type: 'drifted' });
    navigate(driftOnTyping, editor.parts());
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (mentions.onKey(event)) return true;
    if (event.key !== 'Enter' || event.shiftKey) return false;
    send();
    return true;
  }

  /** @param {DataTransfer} data */
  function onPaste(data) {
    for (const file of data.files) uploads.add(file);
    const text = data.getData('text/plain');
    if (text.length > LONGEST_PASTE) uploads.add(new File([text], `${label('pastedText')}.txt`));
    else if (text) editor.insert([{ text: text.replaceAll('\r\n', '\n'), pasted: true }]);
  }

  function send() {
    if (!canSend.hasContent() || canSend.isDisabled() || canSend.isUploading()) return;
    const { textStaysAfterSend, research } = site.settings;
    const parts = editor.parts();
    sendMessage({ parts, files: uploads.take(), editor: editor.kind, researchPill });
    researchPill &&= research.survivesSend;
    const survivors = parts.filter(
      (part) => research.survivesSend && 'app' in part && part.app === DEEP_RESEARCH,
    );
    if (textStaysAfterSend) redraw();
    else replaceText(survivors);
  }

  const editable = editorElement();
  const bundled = /** @type {{ createProseMirrorEditor?: EditorFactory }} */ (globalThis)
    .createProseMirrorEditor;
  const editor = (bundled ?? createPlainEditor)(editable, { chip, pastedSpan, onChange, onKey, onPaste });
  editor.setParts(site.view.draft);
  report({ type: 'editorMounted', editor: editor.kind });

  const pickerSpot = el('div', { style: 'margin-inline-start:auto' });
  const dictation = { 'aria-label': label('dictate'), 'aria-busy': isShell() ? false : null };
  const controls = el(
    'div',
    { style: STYLE.row },
    plusMenu.element,
    pill.element,
    pickerSpot,
    el(
      'div',
      { 'data-composer-trailing-controls': isShell() || null, style: STYLE.row },
      wrap(forbiddenButton('voice', dictation, icon(MICROPHONE_ICON))),
      wrap(primary.element),
    ),
  );
  const form = isShell()
    ? composerForm(
        el(
          'div',
          { role: 'presentation' },
          uploads.element,
          el('fieldset', { style: 'border:0;margin:0;padding:0' }, el('div', { role: 'presentation' }, editable)),
          controls,
        ),
      )
    : composerForm(
        uploads.element,
        decoyEditor(el('textarea', { name: 'prompt-textarea', style: STYLE.gone }), 'hidden textarea'),
        wrap(wrap(editable)),
        controls,
      );
  form.addEventListener('submit', send);

  function update() {
    if (!picker && hasElapsed(mountedAt, site.settings.pickerDelay)) {
      picker = createPicker();
      pickerSpot.append(picker.element);
    }
    for (const widget of [uploads, mentions, plusMenu, pill, picker, primary]) widget?.update();
  }
  return { element: el('div', { style: 'position:relative' }, mentions.element, form), update, replaceText };
}
