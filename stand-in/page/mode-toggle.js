// Chat or Work, offered on new chats only.

import { label } from './labels.js';
import { button, el, region } from './markup.js';
import { currentMode, redraw, shownTurns, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Mode } from './types.js' */

/** @param {Mode} mode */
function modeButton(mode) {
  const isOn = mode === currentMode();
  const attributes =
    site.settings.modeToggle === 'radio'
      ? { role: 'radio', 'data-tpp-toggle-value': mode === 'chat' ? 'chatgpt' : 'work', 'aria-checked': isOn }
      : { 'aria-pressed': isOn };
  const choose = () => {
    site.view.pickedMode = mode;
    redraw();
  };
  return button({ ...attributes, style: isOn ? 'background:#ddd' : null }, choose, label(mode));
}

export function createModeToggle() {
  const isOffered = () => site.view.kind === 'new' && shownTurns().length === 0;
  return region(
    () => isOffered() && site.settings.modeToggle && [site.settings.modeToggle, currentMode()],
    () => {
      const group =
        site.settings.modeToggle === 'radio'
          ? { role: 'radiogroup' }
          : { role: 'group', 'aria-label': label('composerMode') };
      const style = `${STYLE.row};justify-content:center;padding:8px`;
      return el('header', {}, el('div', { ...group, style }, modeButton('chat'), modeButton('work')));
    },
  );
}
