// The model picker. Models and efforts are chosen by the names that the page shows, never by position.

/** From least to most. */
const EFFORTS = ['instant', 'medium', 'high', 'extra_high', 'pro'];
/** The picker mounts up to this long after the editor. */
const PICKER_MOUNTS_WITHIN = 4500;
/** How long the open picker may take to show what an input did. */
const PICKER_REACTS_WITHIN = 1500;

/** When this page was first seen with an editor. @type {number | undefined} */
let editorSeenAt;

function picker() {
  return only(findAll('picker', document, isOutsideTurns), 'the model picker');
}

/** @param {string | null} label */
function effortNamed(label) {
  return EFFORTS.find((effort) => isLabel(label, `effort_${effort}`));
}

/**
 * Splits a label such as "5.6 Sol Extra High". A model's name has a digit, so "Very High" is not "High".
 * @param {string} label @returns {{model?: string, effort?: string}}
 */
function parseChoice(label) {
  const words = label.trim().split(/\s+/);
  const start = words.findIndex((_, index) => effortNamed(words.slice(index).join(' ')));
  const model = words.slice(0, Math.max(start, 0)).join(' ');
  if (start < 0 || (model && !/\d/.test(model))) return {};
  return { model: model || undefined, effort: effortNamed(words.slice(start).join(' ')) };
}

/**
 * The button's attribute is the same in every language, but says "medium" for Pro too. So it only
 * stands in for a translated name; "Pro" is not translated.
 * @param {Element | undefined} button @param {string} name
 */
function effortByAttribute(button, name) {
  if (!button || /^(en\b|$)/.test(document.documentElement.lang)) return undefined;
  if (saysPro(name)) return 'pro';
  const value = attribute(button, 'picked_effort');
  return EFFORTS.find((effort) => isLabel(value, `effort_value_${effort}`));
}

/** @param {string} name */
function saysPro(name) {
  return name.split(/[\s-]+/).some((word) => isLabel(word, 'effort_pro'));
}

/** What the picker's button shows: an effort, a model, or both. */
function pickedLabel() {
  if (findEditors().length > 0) editorSeenAt ??= performance.now();
  const button = findAll('picker', document, isOutsideTurns).at(0);
  const label = button && readable(button).slice(0, 60);
  if (!label) return null;
  const { model, effort = effortByAttribute(button, label) } = parseChoice(label);
  const namesEffort = !!effort || (!!attribute(button, 'picked_effort') && !/\d/.test(label));
  if (!namesEffort) return { label, model: label };
  return { label, model, effort: effort ?? (saysPro(label) ? 'pro' : undefined) };
}

/** What the picker's button shows, after waiting for a picker that mounts late. */
async function awaitPickedLabel() {
  pickedLabel();
  return until(pickedLabel, (editorSeenAt ?? 0) + PICKER_MOUNTS_WITHIN - performance.now());
}

/** Whether the button has gone over to another effort than the one recorded for the message. @param {Choice} selected */
function hasEffortChanged({ model, effort, deepResearch }) {
  const picked = pickedLabel();
  // A picker that could not be read before may turn out to be on Pro, which must be counted.
  if (deepResearch || !picked?.effort || (!effort && picked.effort !== 'pro')) return false;
  // A button that shows only the model "5.5 Pro" says nothing about the effort.
  return picked.effort !== effort && !isSameModel(picked.label, model ?? '');
}

/** The list calls "GPT-6" just "6". @param {string} one @param {string} other */
function isSameModel(one, other) {
  const key = (/** @type {string} */ name) => plain(name).replace(/[\s\u2010-\u2013_-]/g, '').replace(/^(chat)?gpt(?=.)/, '');
  return key(one) === key(other);
}

/** Prepares to operate the picker without touching the editor. Says whether the composer is in Work mode. */
function beginPicking() {
  requireNoObstacle();
  begun = { ...begun, place: place(), lastTurn: turnIds().at(-1) };
  return isInWorkMode();
}

/** The menu and its open submenus. A closed menu can stay in view while it fades. */
function pickerMenus() {
  return picker()?.getAttribute('aria-expanded') === 'false' ? [] : visible(css('picker_menu')).filter(isOutsideTurns);
}

/** What is mounted in the picker, in view or not. @param {string} selector @returns {HTMLElement[]} */
function inPicker(selector) {
  return /** @type {HTMLElement[]} */ ([...new Set(pickerMenus().flatMap((menu) => [...menu.querySelectorAll(selector)]))]);
}

/** The picker has two views, and keeps the one that it does not show inert. @param {Element} element */
function isUnfolded(element) {
  return isVisible(element) && !element.closest('[inert]');
}

/** @param {number} step @returns {Promise<Need>} */
async function openPicker(step) {
  const isOpen = () => pickerMenus().length > 0;
  if (!(await until(picker, 6000))) throw new Refusal('MODEL_UNAVAILABLE', 'the page has no model picker');
  if (step > 0 ? await until(isOpen, PICKER_REACTS_WITHIN) : isOpen()) return DONE;
  if (step > 1) throw new Refusal('MODEL_UNAVAILABLE', 'the model picker did not open');
  return click(picker, 'the model picker');
}

/** @param {number} step @returns {Promise<Need>} */
async function closePicker(step) {
  if (await until(() => pickerMenus().length === 0, step > 0 ? 500 : 0)) return DONE;
  if (step > 2) throw new Refusal('SEND_FAILED', 'the model picker did not close');
  return expectKey('Escape');
}

function viewToggle() {
  return inPicker(css('picker_models')).find(isUnfolded);
}

function modelRows() {
  return inPicker(css('model_row'));
}

/** A row that is folded away has no title that a person sees. @param {Element} row */
function modelName(row) {
  const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT, (node) => (node.textContent?.trim() ? NodeFilter.FILTER_ACCEPT : NodeFilter.FILTER_SKIP));
  return (titleOf(row) || (/** @type {Text | null} */ (texts.nextNode())?.wholeText.trim() ?? '')).slice(0, 60);
}

/** The lists that this search has opened, the models that it has seen, and whether it has clicked one. */
let modelSearch = { opened: new Set(), offered: new Set(), rowsBefore: 0, hasClicked: false };

/**
 * Opens the picker's lists, one at a time, until one has what is wanted.
 * @param {number} step @param {() => unknown} isFound @returns {Promise<Need | undefined>} Nothing once the search is over.
 */
async function openNextList(step, isFound) {
  if (step === 0) modelSearch = { opened: new Set(), offered: new Set(), rowsBefore: 0, hasClicked: false };
  const rowsInView = () => modelRows().filter(isUnfolded).length;
  const isSubmenu = (/** @type {Element} */ item) => item.matches(css('picker_submenu')) || isLabel(titleOf(item), 'older_models');
  const nameOf = (/** @type {Element} */ opener) => opener.getAttribute('aria-label') ?? readable(opener);
  const openers = () => {
    const submenus = inPicker(`${css('picker_submenu')},[role="menuitem"]`).filter((item) => isUnfolded(item) && isSubmenu(item));
    const toggle = rowsInView() === 0 && viewToggle();
    return toggle ? [toggle, ...submenus] : submenus;
  };
  const nextOpener = () => openers().find((opener) => !modelSearch.opened.has(nameOf(opener)));
  await until(() => isFound() || rowsInView() !== modelSearch.rowsBefore || (step === 0 && nextOpener()), PICKER_REACTS_WITHIN);
  modelRows().filter(isEnabled).forEach((row) => modelSearch.offered.add(modelName(row)));
  const opener = nextOpener();
  if (isFound() || !opener) return undefined;
  const name = nameOf(opener);
  modelSearch.opened.add(name);
  modelSearch.rowsBefore = rowsInView();
  return click(() => openers().find((other) => nameOf(other) === name), 'a list of models');
}

/** With the picker open. Gives the selected model's name, if it has one. @param {number} step @returns {Promise<Need>} */
async function readModel(step) {
  const row = () => modelRows().find(isOn);
  const need = await openNextList(step, row);
  const selected = row();
  if (need || !selected) return need ?? DONE;
  const toggle = viewToggle();
  // The picker's heading has the name in full.
  const heading = toggle ? readable(toggle) : '';
  return { done: isSameModel(heading, modelName(selected)) ? heading : modelName(selected) };
}

/** With the picker open. @param {number} step @param {string} name @returns {Promise<Need>} */
async function chooseModel(step, name) {
  const row = () => {
    const alike = modelRows().filter((candidate) => isUnfolded(candidate) && isSameModel(modelName(candidate), name));
    const exact = alike.filter((candidate) => plain(modelName(candidate)) === plain(name));
    return only(exact.length > 0 ? exact : alike, 'the model');
  };
  if (step > 0 && modelSearch.hasClicked) {
    await until(() => !row() || isOn(row() ?? document.body), PICKER_REACTS_WITHIN);
    return DONE;
  }
  const need = await openNextList(step, row);
  if (need) return need;
  const found = row();
  if (!found || !isEnabled(found)) {
    const offered = [...modelSearch.offered].join(', ') || 'no models';
    throw new Refusal('MODEL_UNAVAILABLE', `"${name}" is ${found ? 'locked' : 'not listed'}; the picker offers ${offered}`);
  }
  modelSearch.hasClicked = true;
  return isOn(found) ? DONE : click(row, 'the model');
}

/** The slider's thumb has no size, so it is not looked for among visible things. */
function effortSlider() {
  return inPicker(css('effort_slider')).at(0);
}

/** What takes the slider's keys. */
function effortControl() {
  return /** @type {HTMLElement | undefined} */ (effortSlider()?.closest(css('effort_control')) ?? effortSlider());
}

/** Where the slider is. `name` is one of `EFFORTS`, or else the page's own word for the step. */
function effortStep() {
  const number = (/** @type {string} */ key) => Number(effortSlider()?.getAttribute(key) ?? NaN);
  const first = number('aria-valuemin') || 0;
  const [at, last] = [number('aria-valuenow') - first, number('aria-valuemax') - first];
  // Such as "Medium, 2 of 5."
  const status = inPicker(css('effort_status')).map((element) => element.textContent?.split(/[,،，、]/)[0].trim()).find(Boolean);
  const button = picker();
  const shown = (effortSlider()?.getAttribute('aria-valuetext') || status || (button && readable(button)) || `step ${at + 1}`).slice(0, 60);
  return { at, last, name: parseChoice(shown).effort ?? effortByAttribute(button, shown) ?? shown };
}

/** With the picker open, brings out its slider. Gives the step's name, if there is a slider. @param {number} step @returns {Promise<Need>} */
async function readEffort(step) {
  const isShown = () => [effortControl()].some((control) => control && isUnfolded(control));
  await until(() => isShown() || (step === 0 && modelRows().some(isUnfolded)), PICKER_REACTS_WITHIN);
  if (isShown()) return { done: effortStep().name };
  return step === 0 && viewToggle() ? click(viewToggle, 'the effort slider') : DONE;
}

/** A search of the slider: where it began, its step before the last key, the ways left to try, and the names met. */
let slide = { from: NaN, before: { at: NaN, name: '' }, directions: [1, -1], offered: new Map() };

/** With the slider shown, moves it until the page names the step that is wanted. @param {number} step @param {string} wanted @returns {Promise<Need>} */
async function chooseEffort(step, wanted) {
  const control = effortControl();
  const unavailable = (/** @type {string} */ cause) => new Refusal('MODEL_UNAVAILABLE', `the effort "${wanted}" ${cause}`);
  if (!control || Number.isNaN(effortStep().at)) throw unavailable('is not offered for this model');
  // The name can follow the thumb a moment later.
  if (step > 0) await until(() => effortStep().at !== slide.before.at && effortStep().name !== slide.before.name, PICKER_REACTS_WITHIN);
  const { at, last, name } = effortStep();
  if (name === wanted) return DONE;
  if (!isEnabled(control)) throw unavailable('is locked');
  if (step === 0) {
    const isAbove = EFFORTS.indexOf(wanted) > EFFORTS.indexOf(name);
    slide = { from: at, before: { at: NaN, name }, directions: isAbove ? [1, -1] : [-1, 1], offered: new Map() };
  }
  slide.offered.set(at, name);
  const isStuck = at === slide.before.at;
  const wasReturning = slide.directions.length === 0;
  if (isStuck) slide.directions.shift();
  while (at + slide.directions[0] < 0 || at + slide.directions[0] > last) slide.directions.shift();

  // With no way left to try, the slider goes back to where it was.
  const direction = slide.directions.at(0) ?? Math.sign(slide.from - at);
  if (direction === 0 || (isStuck && wasReturning)) {
    const offered = [...slide.offered].sort(([one], [other]) => one - other).map(([, met]) => met);
    throw unavailable(`is locked or not offered; the slider reaches ${offered.join(', ')}`);
  }
  requireSamePlace();
  control.focus();
  if (!pickerMenus().some((menu) => menu.contains(document.activeElement))) throw unavailable('cannot be set, as the slider takes no keys');
  slide.before = { at, name };
  return expectKey(direction > 0 ? 'ArrowRight' : 'ArrowLeft');
}
