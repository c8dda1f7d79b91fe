// The page's structure for a bug report, with none of its text.

const LONGEST_OUTLINE = 1500;
/** Attributes whose values name a part of the interface, not a chat or a person. */
const STRUCTURAL = /^(id|class|role|type|contenteditable|hidden|disabled|data-(testid|type|state|turn|message-author-role|talvt-turn-state|composer-navigation-target|markdown-text-style|tpp-toggle-value)|aria-(haspopup|expanded|checked|pressed|disabled|busy|modal|hidden))$/;

/** @param {Attr} attribute */
function outlineAttribute({ name, value }) {
  if (!STRUCTURAL.test(name) || !value) return name;
  const words = value.split(/\s+/).filter((word) => /^[\w-]{1,40}$/.test(word) && !/[0-9a-f]{8}/i.test(word));
  return `${name}="${words.slice(0, 6).join(' ')}"`;
}

/** @param {Element} element @param {number} depth @param {string[]} lines */
function outlineInto(element, depth, lines) {
  if (lines.length >= LONGEST_OUTLINE || element.matches('script, style, link')) return;
  const shown = isVisible(element);
  lines.push(`${' '.repeat(depth)}${[element.localName, ...[...element.attributes].map(outlineAttribute)].join(' ')}${shown ? '' : ' (not shown)'}`);
  if (!shown || element.matches(`svg, ${css('reply')}`) || depth > 60) return;
  // A long list is more of the same.
  const children = [...element.children];
  for (const child of children.length > 12 ? [...children.slice(0, 6), ...children.slice(-6)] : children) outlineInto(child, depth + 1, lines);
}

function diagnosis() {
  /** @type {string[]} */
  const lines = [];
  if (document.body) outlineInto(document.body, 0, lines);
  const selectors = Object.entries(tables.selectors).flatMap(([name, list]) => list.map((selector) => {
    const matches = isValidSelector(selector) ? [...document.querySelectorAll(selector)] : [];
    return { name, selector, matches: matches.length, visible: matches.filter(isVisible).length };
  }));
  const layout = ['shell', 'classic'].find((name) => selectors.some((selector) => selector.name === name && selector.visible > 0));
  return { layout, selectors, outline: lines.join('\n') };
}

/** @param {string} selector */
function isValidSelector(selector) {
  try {
    document.createDocumentFragment().querySelector(selector);
    return true;
  } catch {
    return false;
  }
}
