// The composer's menus: Chat or Work, and what all menus share.
// A step returns the input that it needs next, and is called again until it needs none.

/** @typedef {{click: Point} | {key: string} | {type: string} | {done: unknown}} Need */

const DONE = { done: null };

/** @param {() => Element | undefined} target @param {string} what */
async function click(target, what) {
  requireSamePlace();
  return { click: await aim(target, what) };
}

/** @param {Element} control */
function isOn(control) {
  return control.matches('[aria-checked="true"], [aria-pressed="true"]');
}

/** @param {string} mode */
function modeButtons(mode) {
  return visible(css('mode_button')).filter((button) => isOutsideTurns(button) && (button.matches(css(mode)) || isLabelled(button, mode)));
}

function isInWorkMode() {
  return modeButtons('work_mode').some(isOn);
}

/** @param {number} step @returns {Promise<Need>} */
async function leaveWorkMode(step) {
  const chat = () => only(modeButtons('chat_mode'), 'the Chat switch');
  if (step === 0 && chat()) return click(chat, 'the Chat switch');
  if (!(await until(() => !isInWorkMode(), 3000))) throw new Refusal('WORK_MODE', 'it could not be switched to Chat');
  return DONE;
}
