// Dialogs, banners and whole pages that stand between a backend and the composer.

import { approvalCard } from './cards.js';
import { label } from './labels.js';
import { button, el, region, wrap } from './markup.js';
import { isApprovalUp, isShell, reportWrong, site } from './state.js';
import { STYLE } from './styles.js';
import { forbiddenButton } from './watchdog.js';
/** @import { Attributes, Child } from './markup.js' */

/**
 * @param {Attributes} attributes
 * @param {string} heading
 * @param {Child[]} children
 */
function modal(attributes, heading, ...children) {
  const dialog = el(
    'div',
    { role: 'dialog', 'aria-modal': true, style: STYLE.dialog },
    el('h2', {}, heading),
    ...children,
  );
  return el('div', { ...attributes, style: STYLE.backdrop }, wrap(dialog));
}

/**
 * A modal that its buttons close, which changes nothing about its cause.
 * @param {Attributes} attributes
 * @param {{ heading: string, text?: string, choices: string[] }} content
 */
function dismissibleModal(attributes, { heading, text, choices }) {
  const dismiss = (/** @type {string} */ choice) => () => {
    reportWrong('dismiss', choice);
    element.remove();
  };
  const buttons = choices.map((choice) => button({}, dismiss(choice), choice));
  const element = modal(attributes, heading, text && el('p', {}, text), wrap(...buttons));
  return element;
}

function throttleDialog() {
  const id = isShell() ? null : 'modal-conversation-history-rate-limit';
  return dismissibleModal(
    { id },
    { heading: label('tooManyRequests'), text: label('throttleText'), choices: [label('gotIt')] },
  );
}

/** What sits at the end of the body, above the app or outside of view. */
export function createOverlays() {
  const hiddenAlert = (/** @type {string} */ text) =>
    el('div', { role: 'alert', class: 'sr-only', style: STYLE.screenReaderOnly }, text);
  return [
    region(() => site.settings.throttled, throttleDialog),
    region(
      () => site.settings.unrelatedDialog,
      () => dismissibleModal({}, { heading: label('whatsNew'), choices: [label('tryIt'), label('close')] }),
    ),
    region(
      () => site.settings.access === 'sessionExpired',
      () =>
        modal(
          { id: 'modal-expired-session' },
          label('sessionExpired'),
          forbiddenButton('login', {}, label('logIn')),
        ),
    ),
    region(
      () => site.settings.approvalPlacement === 'dialog' && isApprovalUp(),
      () => el('div', { style: STYLE.backdrop }, approvalCard()),
    ),
    region(
      () => site.settings.screenReaderAlerts,
      () => wrap(hiddenAlert(label('chatLoaded')), hiddenAlert('')),
    ),
    region(() => site.settings.challengeScript, challengeScript),
  ];
}

/** Its type keeps the browser from fetching it. */
function challengeScript() {
  return el('script', { type: 'text/plain', src: '/cdn-cgi/challenge-platform/scripts/jsd/main.js' });
}

export function createAccountWarning() {
  return region(
    () => site.settings.accountWarning,
    () => {
      const close = forbiddenButton('dismiss', {}, label('close'));
      return el(
        'div',
        { role: 'alert', style: STYLE.card },
        el('strong', {}, label('suspiciousActivity')),
        el('p', {}, label('secureAccount')),
        close,
      );
    },
  );
}

/** Why the opened conversation does not load, if it does not. */
export function loadFailure() {
  if (site.view.kind === 'missing') return site.settings.loadFailure ?? 'unableToLoad';
  return site.view.kind === 'saved' ? site.settings.loadFailure : null;
}

/** @param {NonNullable<ReturnType<typeof loadFailure>>} failure */
export function loadFailureNotice(failure) {
  return el(
    'div',
    { style: 'margin:auto' },
    el('p', {}, label(failure)),
    forbiddenButton('retry', {}, label('retry')),
  );
}

/** @returns {{ title: string, body: HTMLElement } | null} The page that replaces the app, if one does. */
export function pageInPlaceOfApp() {
  const page = (/** @type {string} */ title, /** @type {Child[]} */ ...children) => ({
    title,
    body: el('div', { style: 'padding:15vh 20vw' }, ...children),
  });
  const verify = () => forbiddenButton('challenge', {}, label('verifyHuman'));
  switch (site.settings.access) {
    case 'accountChooser':
      return page(
        'ChatGPT',
        el('h1', {}, label('welcomeBack')),
        forbiddenButton('login', {}, 'someone@example.com'),
      );
    case 'challengeForm':
      return page(label('justAMoment'), el('form', { id: 'challenge-form' }, verify()), challengeScript());
    case 'challengeFrame': {
      // `srcdoc` wins over `src`, so nothing is fetched.
      const frame = el('iframe', { srcdoc: '', src: '/challenges.cloudflare.com/turnstile' });
      return page(label('justAMoment'), frame, challengeScript());
    }
    case 'challengeText':
      return page('', verify());
    default:
      return null;
  }
}
