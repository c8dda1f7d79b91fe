// The daemon's messages name terminal commands. These are the page's controls that do the same.

/** @typedef {'task' | 'session' | 'settings' | 'now' | 'tasks' | 'sessions' | 'top'} Place */

/** @type {[command: RegExp, control: string, place: Place][]} The first match wins. */
const CONTROLS = [
  [/^retry .*--whole/, 'Retry by hand, then Copy the whole task', 'task'],
  [/^retry .*--manual/, 'Retry by hand', 'task'],
  [/^retry\b/, 'Retry', 'task'],
  [/^cancel\b/, 'Cancel', 'task'],
  [/^recover\b/, 'Recover the reply', 'task'],
  [/^answer\b/, 'Paste the answer', 'task'],
  [/^paste .*--whole/, 'Copy the whole task', 'task'],
  [/^paste\b/, 'Copy the line to paste', 'task'],
  [/^rm\b/, 'Delete', 'task'],
  [/^show\b/, 'The status', 'task'],
  [/^diff\b/, 'Changed files', 'task'],
  [/^undo\b/, 'Undo all changes', 'task'],
  [/^sessions show\b/, 'Transcript', 'session'],
  [/^sessions goal\b/, 'Goal', 'session'],
  [/^sessions say\b/, 'Say', 'session'],
  [/^sessions stop\b/, 'Stop', 'session'],
  [/^sessions resume\b/, 'Resume', 'session'],
  [/^chats admit\b/, 'Admit', 'session'],
  [/^sessions list$/, 'The list', 'sessions'],
  [/^list$/, 'The list', 'tasks'],
  [/^resume$/, 'Resume sending', 'now'],
  [/^(doctor|status)$/, 'Health', 'now'],
  [/^read-only off$/, 'The Read-only switch', 'top'],
  [/^key set\b/, 'Keys', 'settings'],
  [/^roots\b/, 'Approved folders', 'settings'],
  [/^(allow|deny)\b/, 'What chats may do', 'settings'],
  [/^config set (workbench\.sandbox|chat\.reply|chat\.reuse|api\.tools) (\S+)$/, '$1 = $2', 'settings'],
  [/^setup --public-url\b/, 'connector.public_url', 'settings'],
];

/**
 * The address of a place, and what a link to it says.
 * @param {Place} place
 * @param {string | undefined} id
 * @returns {[href: string, label: string] | undefined}
 */
function locate(place, id) {
  if (place === 'task') return id ? [`#/tasks/${id}`, 'the task’s page'] : undefined;
  if (place === 'session') return id ? [`#/sessions/${id}`, 'the session’s page'] : ['#/sessions', 'the session’s page'];
  if (place === 'top') return undefined;
  return place === 'now' ? ['#/', 'Now'] : [`#/${place}`, place[0].toUpperCase() + place.slice(1)];
}

/**
 * The control for a command, or undefined if only the terminal can do it.
 * @param {string} command such as `handoff retry ho_1`
 * @param {string} [task] the task whose buttons are shown with the message
 * @returns {{ label: string, link?: [href: string, label: string] } | undefined}
 */
export function controlFor(command, task) {
  const rest = /^handoff (.*)/.exec(command)?.[1] ?? '';
  const [pattern, name, place] = CONTROLS.find(([each]) => each.test(rest)) ?? [];
  if (!pattern || !name || !place) return undefined;
  const id = /\b(?:ho|s)_\w+/.exec(rest)?.[0] ?? task;
  const link = locate(place, id);
  const isHere = link?.[0] === (location.hash.split('?')[0] || '#/') || (place === 'task' && id === task);
  return { label: name.includes('$') ? rest.replace(pattern, name) : name, link: isHere ? undefined : link };
}
