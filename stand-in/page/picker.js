// The model picker and its effort slider.

import { label } from './labels.js';
import { button, el, onClick, renamed, setAttributes, wrap } from './markup.js';
import { isShell, modelLabel, redraw, report, selection, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Model, Selection, Widget } from './types.js' */

const MENU_ID = 'radix-picker';
const STEP_STATUS_ID = 'radix-picker-step';

/** The button's attribute for each step. Pro has Medium's. */
const EFFORT_VALUES = { instant: 'none', light: 'low', medium: 'medium', high: 'high', extraHigh: 'max', pro: 'medium' };

/** @param {Partial<Selection>} change */
function choose(change) {
  if (!site.settings.pickerIgnoresChoices) {
    site.view.picked = { ...selection(), ...change };
    if (site.settings.pickerRemembers) report({ type: 'picked', ...site.view.picked });
  }
  redraw();
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @returns {Widget & { status: HTMLElement }} */
function createEffortSlider() {
  const steps = site.settings.efforts;
  const isLocked = (/** @type {number} */ index) =>
    site.settings.usageLimited || site.settings.lockedEfforts.includes(steps[index]);
  const moveTo = (/** @type {number} */ index) => {
    if (index in steps && !isLocked(index)) choose({ effort: steps[index] });
  };

  const ticks = steps.map((_, index) => onClick(el('span', { style: 'flex:1' }, '•'), () => moveTo(index)));
  const thumb = el('span', {
    role: 'slider',
    'aria-hidden': true,
    'aria-valuemin': 0,
    'aria-valuemax': steps.length - 1,
    tabindex: -1,
  });
  const slider = el(
    'div',
    { [isShell() ? 'data-model-picker-power-slider' : 'data-model-reasoning-effort-slider']: '' },
    el('span', { 'data-orientation': 'horizontal', style: STYLE.row }, ...ticks, thumb),
  );
  const status = el('span', { id: STEP_STATUS_ID, role: 'status', class: 'sr-only', style: STYLE.screenReaderOnly });
  const item = { role: 'menuitem', tabindex: -1, 'aria-label': label('power'), style: STYLE.menuRow };
  const element = el(
    'div',
    { ...item, 'aria-describedby': renamed('id', STEP_STATUS_ID) },
    slider,
  );
  element.addEventListener('keydown', ({ key }) => {
    const current = steps.indexOf(selection().effort);
    if (key === 'ArrowRight') moveTo(current + 1);
    if (key === 'ArrowLeft') moveTo(current - 1);
  });

  function update() {
    const { usageLimited } = site.settings;
    const current = steps.indexOf(selection().effort);
    setAttributes(element, {
      'aria-disabled': usageLimited || null,
      title: usageLimited ? label('limitResets') : null,
    });
    setAttributes(thumb, { 'aria-valuenow': current });
    ticks.forEach((tick, index) => {
      const unlocked = isShell() ? null : false;
      setAttributes(tick, { 'data-selected': index === current, 'data-locked': isLocked(index) || unlocked });
    });
    setText(status, label('stepOf', label(selection().effort), current + 1, steps.length));
  }
  return { element, status, update };
}

/**
 * @param {Model} model
 * @param {() => void} afterwards
 * @returns {Widget}
 */
function createModelRow(model, afterwards) {
  const attributes = { role: 'menuitemradio', tabindex: -1, 'aria-disabled': model.locked || null, style: STYLE.menuRow };
  const note = model.older && el('span', { style: `display:block;${STYLE.faint}` }, label('retiresSoon'));
  const content = el('div', { 'data-menu-row-content': true }, el('span', {}, model.label), note);
  const element = onClick(el('div', attributes, content), () => {
    if (model.locked) return;
    choose({ model: model.slug });
    afterwards();
  });
  return { element, update: () => setAttributes(element, { 'aria-checked': model.slug === selection().model }) };
}

/**
 * The rows, with the older models in a submenu that is mounted only while it is open.
 * @param {() => void} afterChoice
 * @returns {Widget}
 */
function createModelList(afterChoice) {
  const rowsOf = (/** @type {boolean} */ older) =>
    site.settings.models.filter((model) => model.older === older).map((model) => createModelRow(model, afterChoice));
  const [rows, olderRows] = [rowsOf(false), rowsOf(true)];
  const element = wrap(...rows.map((row) => row.element));
  if (olderRows.length > 0) {
    const item = { role: 'menuitem', tabindex: -1, 'aria-haspopup': 'menu', 'aria-expanded': false, style: STYLE.menuRow };
    const opener = onClick(el('div', item, label('olderModels')), () => {
      setAttributes(opener, { 'aria-expanded': true });
      element.append(el('div', { role: 'menu', style: STYLE.card }, ...olderRows.map((row) => row.element)));
    });
    element.append(opener);
  }
  return { element, update: () => [...rows, ...olderRows].forEach((row) => row.update()) };
}

/**
 * The shell's menu has two views, and keeps the one that it does not show inert.
 * @returns {Widget}
 */
function createShellViews() {
  let showsModels = false;
  const show = (/** @type {boolean} */ models) => {
    showsModels = models;
    redraw();
  };
  const slider = createEffortSlider();
  const list = createModelList(() => show(false));
  const heading = el('span');
  const toggle = { role: 'menuitem', 'aria-label': label('selectModel'), 'data-model-picker-view-toggle': true, style: STYLE.menuRow };
  const viewToggle = onClick(el('div', toggle, el('div', { 'data-menu-row-content': true }, heading)), () => show(true));
  const simple = wrap(viewToggle, slider.status, slider.element);
  const element = el('div', { role: 'group' }, simple, list.element);

  function update() {
    slider.update();
    list.update();
    // The list has "6" where the heading has "GPT-6".
    setText(heading, modelLabel(selection().model).replace(/^(?=\d)/, 'GPT-'));
    setAttributes(element, { 'data-model-picker-view': showsModels ? 'advanced' : 'simple' });
    for (const view of [simple, list.element]) {
      const isActive = (view === list.element) === showsModels;
      const style = isActive ? null : 'position:absolute;top:0;opacity:0';
      setAttributes(view, { inert: isActive ? null : '', 'aria-hidden': !isActive, 'data-active': isActive, style });
    }
  }
  return { element, update };
}

/**
 * @param {() => void} close
 * @returns {Widget}
 */
function createClassicView(close) {
  const slider = createEffortSlider();
  const list = createModelList(close);
  const identity = { 'data-testid': 'composer-intelligence-picker-content' };
  const element = el('div', identity, list.element, slider.status, slider.element);
  return { element, update: () => [slider, list].forEach((part) => part.update()) };
}

/**
 * @param {() => void} close
 * @returns {Widget}
 */
function createPickerMenu(close) {
  const content = isShell() ? createShellViews() : createClassicView(close);
  const attributes = { id: MENU_ID, role: 'menu', tabindex: -1, style: `${STYLE.popover};inset-inline-end:0` };
  return { element: el('div', attributes, content.element), update: content.update };
}

/** @returns {Widget} */
export function createPicker() {
  /** @type {Widget | undefined} */
  let menu;
  let whileOpen = new AbortController();

  let openedWith = selection();
  let takenBack = 0;

  function close() {
    const { model, effort } = selection();
    const hasChanged = model !== openedWith.model || effort !== openedWith.effort;
    if (hasChanged && takenBack < site.settings.pickerTakesBack) {
      takenBack += 1;
      choose(openedWith);
    }
    whileOpen.abort();
    menu?.element.remove();
    menu = undefined;
    redraw();
  }

  function closeOntoTrigger() {
    close();
    trigger.focus();
  }

  function open() {
    openedWith = selection();
    menu = createPickerMenu(closeOntoTrigger);
    element.append(menu.element);
    whileOpen = new AbortController();
    const { signal } = whileOpen;
    addEventListener('keydown', ({ key }) => key === 'Escape' && closeOntoTrigger(), { signal });
    addEventListener('pointerdown', (event) => event.composedPath().includes(element) || close(), { signal });
    redraw();
    menu.element.focus();
  }

  const identity = isShell()
    ? {
        'data-composer-navigation-target': 'reasoning',
        'data-codex-intelligence-trigger': '',
        'aria-label': label('selectChatGptModel'),
      }
    : { class: '__composer-pill', 'data-tone': 'neutral' };
  const caption = el('span');
  // Keeps the button's width steady, and is never seen.
  const ruler = isShell() && el('span', { 'aria-hidden': true, style: 'position:absolute;opacity:0;pointer-events:none' }, label('thinkingEffort'));
  const content = el('span', {}, ruler, caption);
  const trigger = button({ ...identity, 'aria-haspopup': 'menu' }, () => (menu ? close() : open()), content);
  const element = wrap(trigger);

  function update() {
    const { model, effort } = selection();
    setAttributes(trigger, {
      'aria-expanded': menu !== undefined,
      'aria-controls': menu ? renamed('id', MENU_ID) : null,
      'data-state': menu ? 'open' : 'closed',
      'data-selected-reasoning-effort': isShell() ? EFFORT_VALUES[effort] : null,
    });
    const isUsual = model === site.settings.models[0]?.slug;
    setText(caption, isUsual ? label(effort) : `${modelLabel(model)} ${label(effort)}`);
    menu?.update();
  }
  return { element, update };
}
