// The fields for folders and files: they suggest paths, and take files that are dropped or pasted.

import { post } from './api.js';
import { field } from './controls.js';
import { draw, h } from './dom.js';
import { plainName, size } from './format.js';

/** The daemon reads no larger file, and takes no request that is much larger. */
const MAX_MIB = 64;

/**
 * Shows the completions of what is being typed. A reply that comes late is dropped.
 * @param {HTMLElement} input
 * @param {() => { typed: string, within?: string }} typing
 * @param {(paths: string[]) => void} show
 */
function suggesting(input, typing, show) {
  let latest = 0;
  input.addEventListener('input', async () => {
    const [number, request] = [++latest, typing()];
    /** @type {string[]} */
    const paths = request.typed ? await post('/page/paths', request).catch(() => []) : [];
    if (number === latest) show(paths.filter((path) => path !== request.typed));
  });
}

/**
 * Returns the list of suggestions, which must be added to the page with `input`.
 * @param {HTMLInputElement} input
 * @param {string[]} known folders to offer before anything is typed
 */
export function suggestFolders(input, known = []) {
  const list = h('datalist', { id: `${input.name}-suggestions` });
  const show = (/** @type {string[]} */ paths) => list.replaceChildren(...[...known, ...paths].map((value) => h('option', { value })));
  input.setAttribute('list', list.id);
  suggesting(input, () => ({ typed: input.value.trimStart() }), show);
  show([]);
  return list;
}

/**
 * A text area cannot have a datalist, so the completions of its current line are buttons.
 * @param {HTMLTextAreaElement} area
 * @param {() => string} folder
 */
function suggestFiles(area, folder) {
  const list = h('div', { class: 'actions suggestions', role: 'group', 'aria-label': 'Suggested paths' });
  const typed = () => /[^\n]*$/.exec(area.value.slice(0, area.selectionEnd))?.[0].replace(/^\s*!?/, '') ?? '';
  /** @param {string} path */
  const offer = (path) => {
    const choice = h('button', { type: 'button', class: 'quiet' }, plainName(path));
    choice.addEventListener('click', () => {
      area.setRangeText(path.endsWith('/') ? path : `${path}\n`, area.selectionEnd - typed().length, area.selectionEnd, 'end');
      area.focus();
      area.dispatchEvent(new Event('input'));
    });
    return choice;
  };
  suggesting(area, () => ({ typed: typed(), within: folder() }), (paths) => list.replaceChildren(...paths.map(offer)));
  return list;
}

/**
 * @param {[name: string, file: File]} entry
 * @returns {Promise<{ name: string, base64: string }>}
 */
const encoded = ([name, file]) =>
  new Promise((done, failed) => {
    const reader = new FileReader();
    reader.addEventListener('load', () => done({ name, base64: /;base64,(.*)$/.exec(String(reader.result))?.[1] ?? '' }));
    reader.addEventListener('error', () => failed(new Error(`Cannot read ${name}. Attach it again; for a folder, type its path.`)));
    reader.readAsDataURL(file);
  });

/**
 * The fields for a task's files.
 * @param {() => string} folder where typed paths start
 */
export function attachments(folder) {
  /** @type {Map<string, File>} */
  const files = new Map();
  const area = h('textarea', { name: 'patterns', rows: 3, placeholder: 'src/**/*.rs', spellcheck: 'false' });
  const [list, picker] = [h('ul', 'uploads'), h('input', { type: 'file', multiple: true, hidden: true })];
  const choose = h('button', { type: 'button', class: 'quiet' }, 'Choose files');

  /** @param {[name: string, file: File]} entry */
  function item([name, file]) {
    const remove = h('button', { type: 'button', class: 'quiet', 'aria-label': `Remove ${name}` }, 'Remove');
    remove.addEventListener('click', () => files.delete(name) && showFiles());
    return h('li', 'head', h('code', {}, plainName(name)), h('span', 'muted', size(file.size)), remove);
  }
  const showFiles = () => draw(list, [...files.keys()], () => [...files].map(item));

  /** @param {Iterable<File>} given */
  function add(given) {
    for (const file of given) {
      // Every pasted screenshot is called image.png.
      let name = file.name;
      for (let copy = 2; files.has(name); copy += 1) name = file.name.replace(/(\.[^.]*)?$/, `-${copy}$1`);
      files.set(name, file);
    }
    showFiles();
  }

  choose.addEventListener('click', () => picker.click());
  picker.addEventListener('change', () => {
    add(picker.files ?? []);
    picker.value = '';
  });

  return {
    fields: h('div', 'field',
      field('Files to attach, one path or glob a line', area), suggestFiles(area, folder),
      h('div', 'head', h('span', 'muted', 'Or drop or paste a file or a screenshot.'), choose), picker, list),

    /** @param {HTMLElement} dialog takes the files that are dropped on it or pasted into it */
    listenOn(dialog) {
      // A restored draft has its own fields and listeners.
      if (!dialog.contains(list)) return;
      dialog.addEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault());
      dialog.addEventListener('drop', (event) => {
        if (!event.dataTransfer?.files.length) return;
        event.preventDefault();
        add(event.dataTransfer.files);
      });
      dialog.addEventListener('paste', (event) => {
        const data = event.clipboardData;
        // An office program copies its text together with a picture of that text.
        if (!data?.files.length || (data.types.includes('text/html') && data.types.includes('text/plain'))) return;
        event.preventDefault();
        add(data.files);
      });
    },

    async read() {
      if ([...files.values()].reduce((sum, file) => sum + file.size, 0) > MAX_MIB * 2 ** 20) {
        throw new Error(`The files are over ${MAX_MIB} MiB in all. Remove some, or attach smaller copies.`);
      }
      const patterns = area.value.split('\n').map((line) => line.trim()).filter(Boolean);
      return { patterns, uploads: await Promise.all([...files].map(encoded)) };
    },
  };
}
