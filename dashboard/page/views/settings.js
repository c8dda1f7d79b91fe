// The settings in config.toml, and the keys. Each control saves by itself.

import { get, post } from '../api.js';
import { suggestFolders } from '../attach.js';
import { badge, button, card, empty, field, heading, lookAgain, messageOf, perform, select } from '../controls.js';
import { confirmed, formDialog } from '../dialogs.js';
import { draw, h } from '../dom.js';
import { capitalised, facts, plainName } from '../format.js';
import { clearNotices, notify } from '../notices.js';

/** @import { Child } from '../dom.js' */
/** @import { Field, Settings, Status, View } from '../types.js' */

/** @type {[title: string, keys: RegExp][]} */
const GROUPS = [
  ['Safety', /^workbench\.(?!read_only)/],
  ['Backend', /^(chat|api|codex)\./],
  ['Tunnel', /^(tunnel|connector)\./],
  ['Retention', /^record\./],
  ['This machine', /^daemon\./],
];

/** @type {Record<string, string>} */
const CAUTIONS = {
  'chat.reply': 'Reading replies off the page may break OpenAI’s terms, and put your account at risk',
  'record.days': 'In days; 0 keeps it for good',
};

/**
 * @param {Status} status
 * @param {string} key
 */
export const valueOf = (status, key) => status.settings.find((setting) => setting.key === key)?.value ?? '';

/**
 * Saves a change. If it would delete something, the user is asked first.
 * @param {Record<string, unknown>} request
 * @returns {Promise<void>}
 */
export async function change(request) {
  /** @type {{ saved?: string[], wouldDelete?: string }} */
  const { saved: notes = [], wouldDelete } = await post('/page/settings', request);
  if (wouldDelete) {
    const title = request.value === '' ? 'Go back to the default, which keeps less?' : 'Keep less of the sessions?';
    if (await confirmed(title, `${wouldDelete} This starts at once, and cannot be undone.`, 'Save and delete')) await change({ ...request, confirmed: true });
    return;
  }
  notify(['Saved', ...notes].map((note) => capitalised(note.replace(/\.?$/, '.'))).join(' '), notes.length ? 'warn' : 'good', 'settings');
}

/**
 * A control that lives as long as the view, so that an update never takes away what is being typed.
 * @param {HTMLInputElement | HTMLSelectElement} input
 * @param {(value: string) => Record<string, unknown>} request
 */
function saving(input, request) {
  const box = input instanceof HTMLInputElement && input.type === 'checkbox' ? input : undefined;
  let [isTyping, saves, pending] = [false, Promise.resolve(), 0];
  input.addEventListener('input', () => (isTyping = true));
  // A closed list changes at each arrow key, and the choices on the way must not take effect.
  let [isStepping, isHeld] = [false, false];
  if (input instanceof HTMLSelectElement) {
    input.addEventListener('keydown', ({ key, altKey }) => {
      isStepping = !altKey && key !== ' ' && key !== 'Enter';
      if (key === 'Enter' && isHeld) save();
    });
    input.addEventListener('pointerdown', () => (isStepping = false));
  }
  input.addEventListener('blur', () => {
    if (isHeld) save();
    [isTyping, isStepping] = [false, false];
  });
  input.addEventListener('change', () => (isStepping ? (isHeld = true) : save()));
  function save() {
    const wanted = request(box ? String(box.checked) : input.value);
    [isTyping, isHeld] = [false, false];
    pending += 1;
    saves = saves.then(async () => {
      clearNotices(input.name);
      await change(wanted).catch((error) => notify(messageOf(error), 'bad', input.name));
      pending -= 1;
      lookAgain();
    });
  }
  return (/** @type {string} */ value) => {
    if (isTyping || pending) return;
    if (box) box.checked = value === 'true';
    else input.value = value === 'unset' ? '' : value;
  };
}

/**
 * @param {string} about
 * @param {HTMLInputElement | HTMLSelectElement} input
 * @param {(value: string) => Record<string, unknown>} request
 */
function settingRow(about, input, request) {
  const [note, show] = [h('span'), saving(input, request)];
  return {
    element: h('label', 'row setting', h('span', 'what', h('span', {}, about), note), input),
    /**
     * @param {string} value
     * @param {(string | false | undefined)[]} notes
     */
    update(value, notes) {
      show(value);
      draw(note, notes, () => facts(...notes));
    },
  };
}

/** @param {Field} field */
function inputFor({ key, control }) {
  if (control === 'switch') return h('input', { name: key, type: 'checkbox', role: 'switch' });
  if (control === 'text') return h('input', { name: key, placeholder: 'Not set', spellcheck: 'false', autocomplete: 'off' });
  return select({ name: key }, control.choice.map((choice) => [choice, choice]));
}

/** @param {Settings['roots'][number]} root */
const rootRow = ({ name, path, problem }) =>
  h('li', 'row', h('span', 'what', h('code', {}, plainName(path)), facts(`ChatGPT knows it as ${name}`, problem && `It ${problem}`)),
    button('Remove', () => change({ change: 'removeRoot', folder: path }), { 'aria-label': `Remove ${name}` }));

/** @param {Settings['keys'][number]} key */
function keyRow({ name, stored, variable }) {
  const enter = () =>
    formDialog(`The ${name} key`, 'Store', field('Key; it is never shown again', h('input', { name: 'key', type: 'password', required: true, autocomplete: 'off' })),
      (value) => change({ change: 'setKey', name, key: value('key') }));
  const removeKey = async () =>
    (await confirmed(`Remove the ${name} key?`, 'Handoff deletes its copy. To use it again you must enter it again.', 'Remove')) && change({ change: 'removeKey', name });
  return h('li', 'row',
    h('span', 'what', h('span', {}, name), facts(stored ? `Stored: ${stored}` : 'Not stored', variable && `${variable} is set, and wins`)),
    h('span', 'actions', (stored || variable) && badge('Set', 'good'),
      button(stored ? 'Replace' : 'Set', enter, { 'aria-label': `${stored ? 'Replace' : 'Set'} the ${name} key` }),
      stored && button('Remove', removeKey, { 'aria-label': `Remove the ${name} key` })));
}

function rootForm() {
  const folder = h('input', { name: 'root', required: true, 'aria-label': 'Folder to approve', placeholder: '~/project', spellcheck: 'false', autocomplete: 'off' });
  const form = h('form', 'filters', folder, suggestFolders(folder), h('button', {}, 'Approve'));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    perform(form, () => change({ change: 'addRoot', folder: folder.value }).then(() => form.reset()));
  });
  return form;
}

/** @returns {View} */
export function settingsView() {
  const [body, roots, keys] = [h('div', 'stack'), h('div'), h('ul', 'rows')];
  const element = h('div', 'stack narrow', h('div', 'head wraps', heading('Settings'), h('span', 'muted', 'Saved to config.toml as you change them')), body);
  /** @type {Map<string, ReturnType<typeof settingRow>>} */
  const rows = new Map();

  /**
   * @param {Settings} settings
   * @returns {Child}
   */
  function build({ fields, rights }) {
    for (const { name, about } of rights) {
      rows.set(name, settingRow(about, h('input', { name, type: 'checkbox', role: 'switch' }), (on) => ({ change: 'allow', right: name, on: on === 'true' })));
    }
    for (const each of fields) rows.set(each.key, settingRow(each.about, inputFor(each), (value) => ({ change: 'set', key: each.key, value })));
    const listed = (/** @type {string[]} */ names) => h('div', 'rows', names.map((name) => rows.get(name)?.element));
    return [
      card('Approved folders', null, roots, rootForm()),
      card('What chats may do', null, listed(rights.map((right) => right.name))),
      GROUPS.map(([title, pattern]) => card(title, null, listed(fields.map((each) => each.key).filter((key) => pattern.test(key))))),
      card('Keys', null, keys),
      card('Browsers', button('Sign all out', () => post('/page/leave')), h('p', 'muted padded', 'A browser stays signed in to this page for 30 days.')),
    ];
  }

  /** @param {Promise<Status>} loading */
  async function refresh(loading) {
    /** @type {[Status, Settings]} */
    const [status, settings] = await Promise.all([loading, get('/page/settings')]);
    draw(body, 'built', () => build(settings));
    draw(roots, settings.roots, () =>
      settings.roots.length ? h('ul', 'rows', settings.roots.map(rootRow)) : empty('No folder is approved', 'ChatGPT has no local tools until you approve one.'));
    draw(keys, settings.keys, () => settings.keys.map(keyRow));
    for (const { name, on, held } of settings.rights) rows.get(name)?.update(String(on), [name, on && held && 'Off while read-only']);
    for (const { key, value, source } of status.settings) {
      rows.get(key)?.update(value, [key, !['default', 'config.toml'].includes(source) && `Set by ${source}`, CAUTIONS[key]]);
    }
  }

  return { title: 'Settings', element, refresh };
}
