// The composer's last button, which is Voice, Send or Stop in turn.

import { label } from './labels.js';
import { button, icon, setAttributes } from './markup.js';
import { isShell, redraw, report, reportWrong, shownTurns, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Widget } from './types.js' */

/** @typedef {'voice' | 'send' | 'stop'} Face */

export const FACE_ICONS = {
  voice: ['M3 8h2v4H3z', 'M7 4h2v12H7z', 'M11 6h2v8h-2z', 'M15 8h2v4h-2z'],
  send: ['M9 16V6.8L5.2 10.6 3.8 9.2 10 3l6.2 6.2-1.4 1.4L11 6.8V16z'],
  stop: ['M4.5 5.75L5.75 4.5h8.5l1.25 1.25v8.5l-1.25 1.25h-8.5L4.5 14.25z'],
};

/** @param {Face} face */
export function faceAttributes(face) {
  if (isShell()) {
    return {
      class: 'size-token-button-composer bg-composer-primary',
      type: face === 'send' && !site.settings.sendIsPlainButton ? 'submit' : 'button',
      'aria-label': label(face === 'voice' ? 'startVoice' : face),
      'data-state': face === 'voice' ? 'closed' : null,
    };
  }
  const labels = /** @type {const} */ ({ voice: 'startVoice', send: 'sendPrompt', stop: 'stopStreaming' });
  return {
    id: face === 'voice' ? null : 'composer-submit-button',
    type: face === 'send' ? 'submit' : 'button',
    'data-testid': face === 'voice' ? 'composer-speech-button' : `${face}-button`,
    'aria-label': label(labels[face]),
  };
}

function looksBusy() {
  const turn = shownTurns().at(-1);
  return turn?.state === 'running' && !turn.falseFinish && !(turn.awaitsApproval && isShell());
}

/**
 * @param {{ hasContent: () => boolean, isDisabled: () => boolean, isUploading: () => boolean, send: () => void }} composer
 * @returns {Widget}
 */
export function createPrimaryButton(composer) {
  /** @type {Face | undefined} */
  let face;

  function press() {
    if (face === 'voice') {
      reportWrong('voice', label('startVoice'));
    } else if (face === 'stop') {
      report({ type: 'stop' });
      site.view.pending = undefined;
      redraw();
    } else if (site.settings.swallowSendClicks > 0) {
      // The server counts too, but a second click may come before its push.
      site.settings.swallowSendClicks -= 1;
      report({ type: 'lostClick', swallowed: true });
    } else {
      composer.send();
    }
  }

  const element = button({ style: STYLE.primary }, press);

  function update() {
    const emptyFace = looksBusy() ? 'stop' : 'voice';
    const wanted = composer.hasContent() ? 'send' : emptyFace;
    if (wanted !== face) element.replaceChildren(icon(...FACE_ICONS[wanted]));
    face = wanted;
    const isDisabled = face === 'send' && composer.isDisabled();
    const isUploading = face === 'send' && composer.isUploading();
    setAttributes(element, {
      ...faceAttributes(face),
      disabled: isDisabled || (isUploading && !isShell()) ? '' : null,
      'aria-disabled': isDisabled || isUploading || null,
    });
  }
  return { element, update };
}
