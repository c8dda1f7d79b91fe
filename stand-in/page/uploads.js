// File inputs and the tiles of attached files.

import { label } from './labels.js';
import { button, el, icon, region, wrap } from './markup.js';
import { hasElapsed, isShell, redraw, site } from './state.js';
import { STYLE } from './styles.js';
import { forbiddenButton } from './watchdog.js';

/** @typedef {{ name: string, addedAt: number, id?: string, preview?: string }} Attachment */

const CROSS_ICON = 'M5 6l1-1 9 9-1 1zM14 5l1 1-9 9-1-1z';

export function createUploads() {
  /** @type {Attachment[]} */
  let attachments = [];

  /** @param {Attachment} attachment */
  const isBusy = ({ id, addedAt }) => id === undefined || !hasElapsed(addedAt, site.settings.uploadDelay);

  /** @param {File} file */
  async function add(file) {
    const name = site.settings.renameUploads ? file.name.replace(/(\.[^.]*)?$/, '(1)$1') : file.name;
    /** @type {Attachment} */
    const attachment = { name, addedAt: performance.now() };
    if (file.type.startsWith('image/')) attachment.preview = URL.createObjectURL(file);
    attachments.push(attachment);
    redraw();
    const response = await fetch(`/upload?name=${encodeURIComponent(name)}`, { method: 'POST', body: file });
    attachment.id = await response.text();
    redraw();
  }

  /** @param {Attachment} attachment */
  function tile(attachment) {
    const remove = () => {
      attachments = attachments.filter((other) => other !== attachment);
      redraw();
    };
    const busy = isBusy(attachment);
    // Users report that an image's tile has no name. Its markup was not captured, so this is synthetic.
    if (attachment.preview) {
      return el(
        'div',
        { style: `${STYLE.card};${STYLE.row}` },
        el('img', { src: attachment.preview, alt: '', style: 'width:48px;height:48px' }),
        busy && el('span', { role: 'progressbar', style: 'width:8px;height:8px' }),
        button({ 'aria-label': label('removeFile') }, remove, icon(CROSS_ICON)),
      );
    }
    if (isShell()) {
      const surface = { 'aria-label': attachment.name, style: 'position:absolute;inset:0;opacity:0' };
      return el(
        'div',
        { style: `${STYLE.card};${STYLE.row}` },
        el(
          'span',
          { style: 'position:relative' },
          el('span', { class: 'truncate' }, attachment.name),
          forbiddenButton('clickedDecoy', surface),
        ),
        busy && el('span', { role: 'progressbar' }, '…'),
        button({ 'aria-label': label('removeFile'), style: 'opacity:0' }, remove, icon(CROSS_ICON)),
      );
    }
    return el(
      'div',
      {
        role: 'group',
        'aria-label': attachment.name,
        'aria-busy': busy || null,
        style: `${STYLE.card};${STYLE.row}`,
      },
      busy && el('div', { role: 'progressbar' }, '…'),
      wrap(attachment.name),
      button({ 'aria-label': label('removeFile') }, remove, icon(CROSS_ICON)),
    );
  }

  /** @param {import('./markup.js').Attributes} attributes */
  function fileInput(attributes) {
    const input = /** @type {HTMLInputElement} */ (
      el('input', { type: 'file', multiple: '', style: STYLE.gone, ...attributes })
    );
    input.addEventListener('change', () => {
      for (const file of input.files ?? []) add(file);
      input.value = '';
    });
    return input;
  }

  const tiles = region(
    () => attachments.length > 0 && attachments.map((attachment) => [attachment.name, isBusy(attachment)]),
    () =>
      el(
        'div',
        { 'data-composer-attachments': isShell() ? '' : null, style: STYLE.row },
        ...attachments.map(tile),
      ),
  );
  const photos = isShell()
    ? { 'aria-label': label('attachPhotos') }
    : { 'data-testid': 'upload-photos-input' };
  const photoInput = fileInput({ accept: 'image/*', ...photos });
  const cameraInput = fileInput({ accept: 'image/*', capture: 'environment', multiple: null });
  const anyFileInput = fileInput(isShell() ? { 'aria-label': label('attachFiles') } : {});

  return {
    element: wrap(cameraInput, isShell() && fileInput({ accept: 'image/*,video/*' }), photoInput, anyFileInput, tiles.element),
    update: tiles.update,
    add,
    choose: () => anyFileInput.click(),
    isEmpty: () => attachments.length === 0,
    isBusy: () => attachments.some(isBusy),
    take: () => attachments.splice(0),
  };
}
