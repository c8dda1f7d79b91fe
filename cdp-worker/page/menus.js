// The composer's menus: mode, model and effort.
// A step returns the input that it needs next, and is called again until it needs none.

/** @typedef {{click: Point} | {key: string} | {type: string} | {done: unknown}} Need */

const EFFORTS = ['instant', 'medium', 'high', 'extra_high', 'pro'];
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

const isInWorkMode = untilPageChanges(() => {
  return modeButtons('work_mode').some(isOn);
});

/** @param {number} step @returns {Promise<Need>} */
async function leaveWorkMode(step) {
  const chat = () => only(modeButtons('chat_mode'), 'the Chat switch');
  if (step === 0 && chat()) return click(chat, 'the Chat switch');
  if (!(await until(() => !isInWorkMode(), 3000))) throw new Refusal('WORK_MODE', 'it could not be switched to Chat');
  return DONE;
}

function picker() {
  return only(findAll('picker', document, isOutsideTurns), 'the model picker');
}

/** A closed menu can stay in view while it fades. */
function pickerMenu() {
  return picker()?.getAttribute('aria-expanded') === 'false' ? undefined : findAll('picker_menu', document, isOutsideTurns).at(0);
}

/** @param {number} step @returns {Promise<Need>} */
async function openPicker(step) {
  if (!(await until(picker, 6000))) throw new Refusal('MODEL_UNAVAILABLE', 'the page has no model picker');
  if (step > 0 ? await until(pickerMenu, 1500) : pickerMenu()) return DONE;
  if (step > 1) throw new Refusal('MODEL_UNAVAILABLE', 'the model picker did not open');
  return click(picker, 'the model picker');
}

/** @param {number} step @returns {Promise<Need>} */
async function closePicker(step) {
  if (await until(() => !pickerMenu(), step > 0 ? 500 : 0)) return DONE;
  if (step > 2) throw new Refusal('SEND_FAILED', 'the model picker did not close');
  return expectKey('Escape');
}

/** Rows are listed even while they are folded away. */
function modelRows() {
  return [...(pickerMenu()?.querySelectorAll(css('model_row')) ?? [])];
}

/** @param {Element} row */
function modelName(row) {
  const first = document.createTreeWalker(row, NodeFilter.SHOW_TEXT, (node) => (node.textContent?.trim() ? NodeFilter.FILTER_ACCEPT : NodeFilter.FILTER_SKIP));
  return first.nextNode()?.textContent?.trim() ?? '';
}

/** With the picker open, brings out its models. @param {number} step @returns {Promise<Need>} */
async function showModels(step) {
  const shown = () => modelRows().some((row) => isVisible(row) && !row.closest('[inert]'));
  const toggle = () => findAll('picker_models', pickerMenu() ?? document.head).at(0);
  await until(() => shown() || (step === 0 && toggle()), 3000);
  if (shown()) return DONE;
  if (step === 0 && toggle()) return click(toggle, 'the list of models');
  throw new Refusal('MODEL_UNAVAILABLE', 'the picker lists no models');
}

/** With the models shown. Gives the page's name for it if it was already chosen. @param {number} step @param {string} name @returns {Promise<Need>} */
async function chooseModel(step, name) {
  const squeezed = (/** @type {string} */ text) => plain(text).replace(/[\s\u2011-]/g, '');
  const row = () => only(modelRows().filter((candidate) => squeezed(modelName(candidate)) === squeezed(name)), 'the model');
  const found = row();
  if (step > 0) {
    await until(() => !row() || isOn(row() ?? document.body), 1500);
    return DONE;
  }
  if (!found || !isEnabled(found)) {
    const offered = modelRows().filter(isEnabled).map((candidate) => modelName(candidate).slice(0, 40));
    throw new Refusal('MODEL_UNAVAILABLE', `"${name}" is ${found ? 'locked' : 'not listed'}; the picker offers ${offered.join(', ')}`);
  }
  return isOn(found) ? { done: modelName(found) } : click(row, 'the model');
}

/** The slider's thumb has no size, so it is not looked for among visible things. */
function effortSlider() {
  return pickerMenu()?.querySelector(css('effort_slider')) ?? undefined;
}

/** @param {string | null} label */
function effortNamed(label) {
  return EFFORTS.find((effort) => isLabel(label, `effort_${effort}`));
}

function effortPosition() {
  const number = (/** @type {string} */ name) => Number(effortSlider()?.getAttribute(name) ?? NaN);
  const first = number('aria-valuemin') || 0;
  return { at: number('aria-valuenow') - first, last: number('aria-valuemax') - first };
}

/** Where the slider was at first and before the last key, and whether it is on its way back. */
let slide = { from: NaN, before: NaN, retreating: false };

/** With the picker open. Gives true if the effort was already chosen. @param {number} step @param {string} effort @returns {Promise<Need>} */
async function chooseEffort(step, effort) {
  const unavailable = new Refusal('MODEL_UNAVAILABLE', `the effort "${effort}" is locked or not offered`);
  if (!(await until(effortSlider, 3000))) throw unavailable;
  const stuck = step > 0 && !(await until(() => effortPosition().at !== slide.before, 1500));
  const { at, last } = effortPosition();
  if (step === 0) slide = { from: at, before: NaN, retreating: false };
  const wanted = EFFORTS.indexOf(effort);
  // A plan with fewer steps keeps the first three, so only past those is a name needed.
  const byName = last < EFFORTS.length - 1 && wanted > 2;
  const goal = byName ? last : wanted;
  const names = [effortSlider()?.getAttribute('aria-valuetext') ?? null, picker()?.textContent ?? null];
  if (at === goal && !slide.retreating && (!byName || names.some((name) => effortNamed(name) === effort))) return { done: step === 0 };

  // The page may remember the slider for later chats, so one that cannot get there is put back.
  if (Number.isNaN(at) || (stuck && slide.retreating)) throw unavailable;
  slide.retreating ||= stuck || at === goal || goal > last;
  const target = slide.retreating ? slide.from : goal;
  if (at === target) throw unavailable;
  requireSamePlace();
  const control = /** @type {HTMLElement} */ (effortSlider()?.closest(css('effort_control')) ?? effortSlider());
  control.focus();
  if (!pickerMenu()?.contains(document.activeElement)) throw unavailable;
  slide.before = at;
  return expectKey(target > at ? 'ArrowRight' : 'ArrowLeft');
}
