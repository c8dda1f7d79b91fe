// The approval card and a turn's notices, wherever they are placed.

import { label } from './labels.js';
import { button, el, icon, wrap } from './markup.js';
import { isShell, modelLabel, site } from './state.js';
import { STYLE } from './styles.js';
import { answerApproval, forbiddenButton } from './watchdog.js';
/** @import { Notice } from './types.js' */

const CHEVRON_ICON = 'M5 8l5 5 5-5z';

export function approvalCard() {
  const { connectorApp, shortAllowLabel, approvalPlacement } = site.settings;
  const isDialog = approvalPlacement === 'dialog';
  const key = (/** @type {string} */ name) =>
    isShell() && el('kbd', { style: `${STYLE.faint};margin:0 4px` }, name);
  const always = () => answerApproval('alwaysAllow');
  const identity = isShell()
    ? { 'data-codex-approval-surface': true }
    : { 'data-testid': isDialog ? null : 'tool-approval-card' };
  return el(
    'div',
    { ...identity, role: isDialog ? 'dialog' : null, style: STYLE.card },
    el('div', { role: isShell() ? 'alert' : null }, label('allowApp', connectorApp)),
    el(
      'div',
      { style: STYLE.row },
      button({}, () => answerApproval('deny'), label('deny'), key('Esc')),
      button({}, () => answerApproval('allowOnce'), label(shortAllowLabel ? 'allow' : 'allowOnce'), key('⏎')),
      isShell()
        ? button({ 'aria-haspopup': 'menu', 'aria-label': label('alwaysAllow') }, always, icon(CHEVRON_ICON))
        : button({}, always, label('alwaysAllow')),
    ),
  );
}

/** @param {Notice} notice */
export function noticeText(notice) {
  if (notice.kind === 'usageLimit') return label('usageLimit', modelLabel(notice.about));
  return label(notice.kind === 'full' ? 'full' : notice.about);
}

/** @param {Notice} notice */
export function retryButton(notice) {
  const offersRetry =
    notice.kind === 'interrupted' || (notice.kind === 'failed' && notice.about !== 'thinkingFailed');
  return offersRetry && forbiddenButton('retry', {}, label('retry'));
}

/** @param {Notice} notice */
export function noticeCard(notice) {
  const role = site.settings.noticeForm === 'card' ? null : 'alert';
  return el('div', { role, style: STYLE.card }, wrap(noticeText(notice)), retryButton(notice));
}
