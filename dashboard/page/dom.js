// Builds elements. A string always becomes text, never markup.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flat(child) {
  if (Array.isArray(child)) return child.flatMap(flat);
  return child ? [child] : [];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number | boolean | undefined>} attributes a string is the class
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of flat(children)) element.append(child);
  return element;
}

const FOCUSABLE = 'a, button, input, select, summary';

/** @param {Element} element */
const nameOf = (element) => element.getAttribute('href') ?? element.getAttribute('aria-label') ?? element.textContent;

/**
 * Runs `change`; if that removes the focused control, the focus goes to its successor.
 * @param {HTMLElement} parent
 * @param {() => void} change
 */
function keepingFocus(parent, change) {
  const focused = document.activeElement;
  const wasInside = focused && parent.contains(focused);
  const hadNamesake = wasInside && [...parent.querySelectorAll(FOCUSABLE)].some((other) => other !== focused && nameOf(other) === nameOf(focused));
  change();
  if (!wasInside || focused.isConnected) return;
  const controls = [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll(FOCUSABLE))];
  const namesakes = controls.filter((control) => nameOf(control) === nameOf(focused));
  // Move the focus only to the same control. Otherwise the next Enter could retry what was just cancelled, or admit another chat.
  const isSure = namesakes.length === 1 && !hadNamesake;
  if (!isSure) parent.tabIndex = -1;
  (isSure ? namesakes[0] : parent).focus({ preventScroll: true });
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills `parent` anew only if `data` has changed, so that a live update does not reset a selection or a fold.
 * @param {HTMLElement} parent
 * @param {unknown} data
 * @param {() => Child} render
 */
export function draw(parent, data, render) {
  const mark = JSON.stringify(data) ?? '';
  if (drawnFrom.get(parent) === mark) return;
  drawnFrom.set(parent, mark);
  keepingFocus(parent, () => parent.replaceChildren(...flat(render())));
}

/**
 * The same for a list: the elements of unchanged items stay as they are.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} render
 */
export function drawList(parent, items, render) {
  const old = new Map([...parent.children].map((child) => [drawnFrom.get(child), child]));
  const elements = items.map((item) => {
    const mark = JSON.stringify(item);
    const element = old.get(mark) ?? render(item);
    drawnFrom.set(element, mark);
    return element;
  });
  keepingFocus(parent, () => {
    const kept = new Set(elements);
    for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
    let place = parent.firstElementChild;
    for (const element of elements) {
      if (element === place) place = place.nextElementSibling;
      else parent.insertBefore(element, place);
    }
  });
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
