// A page for the stand-in's server, made of markup that other projects captured from chatgpt.com.
// The captures hold no script or style, so how the parts behave and fit together is synthetic.

/* global CAPTURES, createProseMirrorEditor */

const EFFORTS = { instant: 'Instant', medium: 'Medium', high: 'High', extraHigh: 'Extra High', pro: 'Pro' };
/** The captured rows that are given the connector's name. */
const INSTALLED_ROW = 'WebCodex Demo';
const UNINSTALLED_ROW = 'Notion';

// No rule hides the picker's ruler, as only its `aria-hidden` was captured.
const STYLE = `
  .hidden { display: none }
  .sr-only { position: absolute; width: 1px; height: 1px; overflow: hidden }
  .flex:not([hidden]) { display: flex }
  .flex-col { flex-direction: column }
  .opacity-0 { opacity: 0 }
  .whitespace-pre-wrap, .ProseMirror { white-space: pre-wrap }
  .fixed, [role=menu] { position: fixed; top: 40px; right: 8px; max-height: 50vh; overflow: auto; background: #eee }
  [data-active=false] { display: none }
  [data-reasoning-slider] { height: 24px }
  svg { width: 16px; height: 16px }
  body { display: flex; height: 100vh }
  aside { width: 160px; overflow: auto }
  main { flex: 1; display: flex; flex-direction: column; min-width: 0 }
  .thread-scroll-container { flex: 1; overflow: auto }`;

const socket = new WebSocket(`ws://${location.host}/socket?path=${encodeURIComponent(location.pathname)}`);
const report = (message) => socket.send(JSON.stringify(message));
const wrong = (kind, detail) => report({ type: 'wrong', kind, detail });
let settings, atLoad, conversation, selection;
let chats = [];
let redraw = () => {};

/** A captured part, with its slots filled. */
function fill(name, slots = {}) {
  return CAPTURES[`parts/${name}`].trim().replace(/KEY|QUESTION|ANSWER|REPLY|TITLE|ROWS|FILE/g, (slot) => slots[slot] ?? slot);
}

function parse(html) {
  return new Range().createContextualFragment(html).firstElementChild;
}

function escapeHtml(text) {
  return text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** Leaves an element alone while what it should hold stays the same. */
function show(element, html) {
  if (element.shown !== html) element.innerHTML = element.shown = html;
}

function chipHtml(app) {
  return fill('chip').replaceAll(INSTALLED_ROW, escapeHtml(app));
}

/** A reply such as "replies/dil-code" stands for that capture. */
function turnHtml({ bubbles: [bubble], html, state, awaitsApproval }) {
  const question = bubble.parts.map((part) => ('app' in part ? chipHtml(part.app) : escapeHtml(part.text))).join('');
  const reply = CAPTURES[/replies\/[\w-]+/.exec(html)?.[0]] ?? html;
  const isRunning = state === 'running';
  const answer = awaitsApproval ? fill('approval') : isRunning ? '' : fill('answer', { KEY: bubble.id, REPLY: reply });
  const turn = fill('turn', { KEY: bubble.id, QUESTION: question, ANSWER: answer });
  return isRunning ? turn.replace('state="complete"', 'state="in_progress"') : turn;
}

function mentionList(editor) {
  const spot = document.body.appendChild(document.createElement('div'));
  const query = () => /(?:^|\s)@([^@]*)$/.exec(editor.textBeforeCaret())?.[1];
  const nameOf = (row) => row.querySelector('.shrink-0.truncate')?.textContent ?? row.textContent;
  let hasApps = false;
  let loading;

  spot.addEventListener('mousedown', (event) => event.preventDefault());
  spot.addEventListener('click', ({ target }) => {
    const row = target.closest('button');
    if (row?.textContent.endsWith('Connect')) wrong('connect', nameOf(row));
    else if (row) editor.insert([{ app: nameOf(row) }, { text: ' ', pasted: false }], query().length + 1);
  });

  return () => {
    if (query() === undefined) return show(spot, '');
    const { connectorApp, apps, uninstalledApps, appsDelay } = atLoad;
    loading ??= setTimeout(() => ((hasApps = true), redraw()), appsDelay.secs * 1000 + appsDelay.nanos / 1e6);
    const standIn = apps.includes(connectorApp) ? INSTALLED_ROW : uninstalledApps.includes(connectorApp) && UNINSTALLED_ROW;
    const popup = parse(fill('mention-popup').replace(`>${standIn}<`, `>${connectorApp}<`));
    const plugins = popup.querySelectorAll('.sticky')[1];
    if (!hasApps) {
      while (plugins.nextSibling) plugins.nextSibling.remove();
      plugins.after('Loading suggestions');
    }
    for (const row of popup.querySelectorAll('button')) {
      if (!nameOf(row).toLowerCase().includes(query().toLowerCase())) row.remove();
    }
    show(spot, popup.outerHTML);
  };
}

/** A model's slug is the name of its row. */
function modelPicker(trigger) {
  const menu = parse(fill('picker'));
  const [simple, models] = menu.querySelectorAll('[data-active]');
  const rows = [...menu.querySelectorAll('[role=menuitemradio]')];
  const nameOf = (row) => row.querySelector('.truncate').textContent;
  const choose = (change) => {
    selection = { ...selection, ...change };
    if (settings.pickerRemembers) report({ type: 'picked', ...selection });
    redraw();
  };
  const showView = (wanted) => {
    for (const view of [simple, models]) {
      view.dataset.active = view === wanted;
      view.ariaHidden = view.inert = view !== wanted;
    }
  };
  const setOpen = (isOpen) => {
    trigger.ariaExpanded = isOpen;
    trigger.dataset.state = isOpen ? 'open' : 'closed';
    showView(simple);
    if (isOpen) document.body.append(menu);
    else menu.remove();
    (isOpen ? menu : trigger).focus();
  };

  trigger.addEventListener('click', () => setOpen(!menu.isConnected));
  menu.querySelector('[data-model-picker-view-toggle]').addEventListener('click', () => showView(models));
  for (const row of rows) row.addEventListener('click', () => choose({ model: nameOf(row) }));
  addEventListener('keydown', ({ key, target }) => {
    if (key === 'Escape' && menu.isConnected) setOpen(false);
    const move = target.closest('[data-reasoning-slider]') && { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) choose({ effort: settings.efforts[settings.efforts.indexOf(selection.effort) + move] ?? selection.effort });
  });

  return () => {
    const [step, steps] = [settings.efforts.indexOf(selection.effort), settings.efforts.length];
    show(trigger.querySelector('.truncate'), EFFORTS[selection.effort]);
    trigger.dataset.selectedReasoningEffort = selection.effort;
    show(menu.querySelector('[role=status]'), `${EFFORTS[selection.effort]}, ${step + 1} of ${steps}.`);
    show(menu.querySelector('[data-model-picker-view-toggle] span'), selection.model.replace(/^\d/, 'GPT-$&'));
    Object.assign(menu.querySelector('[role=slider]'), { ariaValueNow: step, ariaValueMax: steps - 1 });
    for (const row of rows) row.toggleAttribute('data-model-selected', (row.ariaChecked = nameOf(row) === selection.model));
  };
}

function composer(form) {
  let files = [];
  const editor = createProseMirrorEditor(form.querySelector('.ProseMirror'), {
    chip: (app) => parse(chipHtml(app)),
    pastedSpan: () => parse('<span data-prompt-literal-paste></span>'),
    onChange: () => (report({ type: 'draft', parts: editor.parts() }), redraw()),
    onKey: () => false,
    onPaste: (data) => editor.insert([{ text: data.getData('text/plain'), pasted: true }]),
  });
  report({ type: 'editorMounted', editor: editor.kind });

  form.addEventListener('change', async ({ target }) => {
    const [file] = target.files;
    if (target.accept) return wrong('clickedDecoy', 'an input for photos');
    const response = await fetch(`/upload?name=${file.name}`, { method: 'POST', body: file });
    files.push({ name: file.name, id: await response.text() });
    redraw();
  });
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const parts = editor.parts();
    const text = parts.map((part) => part.text ?? '[$app](app://asdk_app_x)').join('');
    const message = { id: crypto.randomUUID(), text, parts, uploadIds: files.map((file) => file.id), ...selection };
    report({ type: 'send', ...message, mode: 'chat', deepResearch: false, editor: editor.kind });
    files = [];
    editor.setParts([]);
    redraw();
  });
  form.addEventListener('click', ({ target }) => {
    const name = target.closest('button')?.ariaLabel;
    if (name === 'Stop') report({ type: 'stop' });
    if (name === 'Start Voice' || name === 'Dictate') wrong('voice', name);
  });

  const primary = form.querySelector('.bg-composer-primary').parentElement;
  const tiles = form.querySelector('[data-composer-attachments]');
  const others = [mentionList(editor), modelPicker(form.querySelector('[aria-haspopup=menu]'))];
  return () => {
    const turn = conversation?.turns.at(-1);
    const whenEmpty = turn?.state === 'running' && !turn.awaitsApproval ? 'button-stop' : 'button-voice';
    show(primary, fill(editor.parts().length > 0 ? 'button-send' : whenEmpty));
    show(tiles, files.map((file) => fill('upload-tile', { FILE: file.name })).join(''));
    tiles.hidden = files.length === 0;
    others.forEach((update) => update());
  };
}

function mount() {
  document.head.append(parse(`<style>${STYLE}</style>`));
  // A chat with a title such as "pages/classic-thought" stands for that capture.
  const wholePage = CAPTURES[settings.access === 'signedIn' ? conversation?.title : 'pages/logged-out-zh'];
  if (wholePage) return document.body.append(...new DOMParser().parseFromString(wholePage, 'text/html').body.children);

  const { model, effort } = conversation?.selection ?? settings;
  selection = { model, effort };
  document.body.innerHTML = `${fill('sidebar', { ROWS: '' })}<main><div></div><div class="thread-scroll-container"></div>${fill('composer')}</main>`;
  const [modes, thread, form] = document.querySelector('main').children;
  const updateComposer = composer(form);
  redraw = () => {
    const rows = chats.map(({ id, title }) => fill('sidebar-row', { KEY: id, TITLE: escapeHtml(title) }));
    show(document.querySelector('[role=list]'), rows.join(''));
    show(modes, conversation ? '' : fill('mode-toggle'));
    show(thread, conversation?.turns.map(turnHtml).join('') ?? '');
    updateComposer();
  };
  for (const type of ['keydown', 'input', 'click']) {
    addEventListener(type, () => conversation?.turns.at(-1)?.awaitsApproval && wrong('duringApproval', type), true);
  }
}

socket.addEventListener('message', ({ data }) => {
  const push = JSON.parse(data);
  settings = push.settings ?? settings;
  atLoad ??= settings;
  chats = push.rows ?? chats;
  conversation = push.conversation ?? conversation;
  if (push.type === 'opened') mount();
  if (push.type === 'conversation') history.replaceState(null, '', conversation.path);
  redraw();
  if (push.type === 'ping') report({ type: 'pong' });
});
