// The model picker and its effort slider.

import { label } from './labels.js';
import { button, el, onClick, renamed, setAttributes, wrap } from './markup.js';
import { isShell, modelLabel, redraw, report, selection, site } from './state.js';
import { STYLE } from './styles.js';
/** @import { Model, Selection, Widget } from './types.js' */

const MENU_ID = 'radix-picker';
const STEP_STATUS_ID = 'radix-picker-step';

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

/** @returns {Widget} */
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
    'aria-valuemin': 0,
    'aria-valuemax': steps.length - 1,
    tabindex: -1,
  });
  const slider = el(
    'div',
    { [isShell() ? 'data-model-picker-power-slider' : 'data-model-reasoning-effort-slider']: '' },
    el('span', { 'aria-hidden': true, style: STYLE.row }, ...ticks, thumb),
  );
  const status = el('span', { id: STEP_STATUS_ID, role: 'status', style: STYLE.faint });
  const item = { role: 'menuitem', tabindex: -1, 'aria-label': label('power'), style: STYLE.menuRow };
  const element = el(
    'div',
    { ...item, 'aria-describedby': renamed('id', STEP_STATUS_ID) },
    wrap(label('power')),
    slider,
    status,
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
  return { element, update };
}

/**
 * @param {Model} model
 * @param {() => void} close
 */
function modelRow(model, close) {
  const attributes = {
    role: 'menuitemradio',
    tabindex: -1,
    'aria-checked': model.slug === selection().model,
    'aria-disabled': model.locked || null,
    style: STYLE.menuRow,
  };
  return onClick(el('div', attributes, wrap(el('span', {}, model.label))), () => {
    if (model.locked) return;
    choose({ model: model.slug });
    close();
  });
}

/**
 * @param {() => void} close
 * @returns {Widget}
 */
function createPickerMenu(close) {
  const slider = createEffortSlider();
  const rows = site.settings.models.map((model) => modelRow(model, close));
  const models = el('div', { role: 'group' }, ...rows);
  let showsModels = !isShell();

  const toggle = {
    role: 'menuitem',
    tabindex: -1,
    'data-model-picker-view-toggle': '',
    style: STYLE.menuRow,
  };
  const viewToggle =
    isShell() && el('div', { ...toggle, 'aria-label': label('selectModel') }, modelLabel(selection().model));
  if (viewToggle) {
    onClick(viewToggle, () => {
      showsModels = !showsModels;
      redraw();
    });
  }
  const content = el(
    'div',
    isShell() ? {} : { 'data-testid': 'composer-intelligence-picker-content' },
    viewToggle,
    models,
    slider.element,
  );
  const element = el(
    'div',
    { id: MENU_ID, role: 'menu', tabindex: -1, style: `${STYLE.popover};inset-inline-end:0` },
    content,
  );

  element.addEventListener('keydown', (event) => {
    const items = [...(viewToggle ? [viewToggle] : []), ...(showsModels ? rows : []), slider.element];
    const focused = items.findIndex((item) => item.contains(document.activeElement));
    if (event.key === 'ArrowDown') items[(focused + 1) % items.length].focus();
    else if (event.key === 'ArrowUp') items.at(Math.max(focused, 0) - 1)?.focus();
    else if (event.key === 'Enter') items[focused]?.click();
    else return;
    event.preventDefault();
  });

  function update() {
    slider.update();
    if (!viewToggle) return;
    setAttributes(content, { 'data-model-picker-view': showsModels ? 'models' : 'power' });
    setAttributes(viewToggle, { 'aria-expanded': showsModels });
    setAttributes(models, { inert: showsModels ? null : '', style: showsModels ? null : STYLE.gone });
  }
  return { element, update };
}

/** @returns {Widget} */
export function createPicker() {
  /** @type {Widget | undefined} */
  let menu;
  let whileOpen = new AbortController();

  function close() {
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
  const trigger = button({ ...identity, 'aria-haspopup': 'menu' }, () => (menu ? close() : open()), caption);
  const element = wrap(trigger);

  function update() {
    const { effort } = selection();
    setAttributes(trigger, {
      'aria-expanded': menu !== undefined,
      'aria-controls': menu ? renamed('id', MENU_ID) : null,
      'data-state': menu ? 'open' : 'closed',
      'data-selected-reasoning-effort': isShell() ? effort.replace('H', '_h') : null,
    });
    setText(caption, label(effort));
    menu?.update();
  }
  return { element, update };
}
