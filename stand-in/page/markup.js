// Builds elements. Every attribute name, id and class passes through here, so that any one of them
// can be renamed; no other module may find an element by selector or style it by class.

import { report, site } from './state.js';
/** @import { Marker } from './types.js' */

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {Node | string | false | null | undefined} Child */

const NEW_NAMES = { attribute: 'data-x7k', id: 'x7k', class: 'x7k' };
const SVG = 'http://www.w3.org/2000/svg';

/** @type {Set<string>} */
const seenMarkers = new Set();
/** @type {Marker[]} */
const unreportedMarkers = [];

/**
 * @param {Marker['kind']} kind
 * @param {string} name
 */
export function renamed(kind, name) {
  const { rename, layout } = site.settings;
  const key = `${layout} ${kind} ${name}`;
  if (!seenMarkers.has(key)) {
    seenMarkers.add(key);
    if (unreportedMarkers.push({ kind, name }) === 1) {
      queueMicrotask(() => report({ type: 'markers', layout, markers: unreportedMarkers.splice(0) }));
    }
  }
  return rename?.kind === kind && rename.name === name ? NEW_NAMES[kind] : name;
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string} value
 * @returns {[string, string]}
 */
function renamedAttribute(element, name, value) {
  if (name === 'id') return [name, renamed('id', value)];
  if (name === 'class') return [name, value.replace(/\S+/g, (word) => renamed('class', word))];
  const browserNeedsIt =
    name === 'style' || name === 'contenteditable' || (name === 'type' && element.localName !== 'button');
  return [browserNeedsIt ? name : renamed('attribute', name), value];
}

/**
 * Sets attributes, and removes those that are `null` or `undefined`. A boolean is written out.
 * @param {Element} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, attributes) {
  for (const [given, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) {
      const { rename } = site.settings;
      const isRenamed = rename?.kind === 'attribute' && rename.name === given;
      element.removeAttribute(isRenamed ? NEW_NAMES.attribute : given);
      continue;
    }
    const [name, text] = renamedAttribute(element, given, String(value));
    if (element.getAttribute(name) !== text) element.setAttribute(name, text);
  }
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
export function present(children) {
  return children.filter((child) => child !== false && child !== null && child !== undefined);
}

/**
 * A wrapper of no meaning, as the real page has at most levels.
 * @param {Child[]} children
 */
export function wrap(...children) {
  return el('div', {}, ...children);
}

/**
 * @param {HTMLElement} element
 * @param {() => void} action
 */
export function onClick(element, action) {
  element.addEventListener('click', (event) => {
    event.preventDefault();
    action();
  });
  return element;
}

/**
 * @param {Attributes} attributes
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(attributes, action, ...children) {
  return onClick(el('button', { type: 'button', ...attributes }, ...children), action);
}

/** @param {string[]} paths */
export function icon(...paths) {
  const svg = document.createElementNS(SVG, 'svg');
  setAttributes(svg, {
    'aria-hidden': true,
    style: 'width:20px;height:20px;display:block;fill:currentColor',
  });
  for (const d of paths) setAttributes(svg.appendChild(document.createElementNS(SVG, 'path')), { d });
  return svg;
}

/**
 * A region that is rebuilt only when its key changes. It is empty while the key is falsy.
 * @param {() => unknown} key
 * @param {() => Child} build
 */
export function region(key, build) {
  const element = el('div', { style: 'display:contents' });
  let drawn = '';
  const update = () => {
    const value = key();
    const wanted = value ? JSON.stringify(value) : '';
    if (wanted === drawn) return;
    drawn = wanted;
    element.replaceChildren(...present([wanted ? build() : null]));
  };
  return { element, update };
}

/**
 * Makes `children` the children of `parent` without moving those already in place.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
