// The inside of a deep research frame: a second frame with the plan, the progress or the report.

/** @import { Research } from './types.js' */
/** @typedef {typeof import('./labels/english.js').english} Labels */

const inner = document.createElement('iframe');
inner.id = 'root';
inner.style.cssText = 'position:fixed;inset:0;width:100%;height:100%;border:0';
document.body.append(inner);

/**
 * @param {string} tag
 * @param {(Node | string)[]} children
 */
function node(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/**
 * @param {string} text
 * @param {string} command
 */
function control(text, command) {
  const element = node('button', text);
  element.addEventListener('click', () => parent.postMessage(command, '*'));
  return element;
}

/** @param {Research & { labels: Labels }} run */
function content({ phase, html, labels }) {
  const title = node('h2', labels.researchPlan);
  switch (phase) {
    case 'planned':
      return [
        title,
        node(
          'div',
          control(labels.edit, 'edit'),
          control(labels.cancel, 'stop'),
          control(labels.start, 'start'),
        ),
      ];
    case 'running':
      return [
        title,
        node('p', labels.researching),
        node('div', control(labels.stopResearch, 'stop'), control(labels.update, 'update')),
      ];
    case 'stopped':
      return [title, node('p', labels.researchStopped)];
    case 'done': {
      const report = node('div');
      report.innerHTML = html;
      const controls = node('div', control(labels.export, 'export'), control(labels.expand, 'expand'));
      return [node('div', labels.researchCompleted), controls, node('div', report)];
    }
  }
}

let drawn = '';
addEventListener('message', ({ source, data }) => {
  if (source !== parent || JSON.stringify(data) === drawn) return;
  drawn = JSON.stringify(data);
  inner.contentDocument?.body.replaceChildren(node('main', ...content(data)));
});
parent.postMessage('ready', '*');

export {};
