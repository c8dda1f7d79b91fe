// What keeps a message from being sent. Notices count only outside messages, which may quote them.

/** @typedef {{reason: string, note?: string}} Obstacle */

/** Whether the element is part of the page's interface, and not of a message, a draft or a chat's title. @param {Element} element */
function isPageUi(element) {
  return !isWithin(element, 'user_message', 'editor', 'reply_text');
}

/** @param {Element} element */
function isOutsideTurns(element) {
  return !isWithin(element, 'exchange', 'section');
}

/** The page's texts outside turns, drafts and the sidebar. */
function bannerTexts() {
  const skip = ['exchange', 'section', 'user_message', 'reply', 'editor', 'sidebar'].map(css).join(',');
  return document.body ? seenTexts(document.body, skip) : [];
}

function dialogs() {
  return visible(css('dialog')).filter((dialog) => isPageUi(dialog) && !dialog.querySelector(css('picker_menu')) && !dialog.querySelector(css('editor')));
}

function latestCards() {
  return cardsIn(turns().slice(-1));
}

function approvalCard() {
  if (visible(css('approval')).length > 0) return true;
  if (visible('button kbd').some((key) => isPageUi(key) && isLabel(key.textContent, 'deny_key') && !isWithin(key, 'sidebar', 'dialog'))) return true;
  const asks = (/** @type {Element} */ dialog) => !!stopButton() && readable(dialog).includes('ChatGPT') && dialog.querySelectorAll('button').length >= 2;
  return dialogs().some((dialog) => mentions(readable(dialog), 'approval') || asks(dialog)) || announces(latestCards(), 'approval');
}

function isLoggedOut() {
  const offersLogIn = [...document.querySelectorAll('button, a')].some((control) => isOutsideTurns(control) && !control.matches('a[href*="/c/"]') && isLabelled(control, 'log_in') && isVisible(control) && isPageUi(control));
  return offersLogIn || visible(css('logged_out')).some((sign) => isOutsideTurns(sign) && isPageUi(sign));
}

/** What keeps a message from being sent now, if anything. @returns {Obstacle | null} */
function obstacle() {
  const banners = bannerTexts().join(' ');
  if (approvalCard() || mentions(banners, 'approval')) return { reason: 'APPROVAL_NEEDED' };
  const editors = findEditors();
  const noApp = editors.length === 0 && turns().length === 0;
  if (noApp && (document.querySelector(css('challenge')) || mentions(`${document.title} ${banners}`, 'challenge'))) return { reason: 'CHALLENGE' };
  if (mentions(banners, 'account_warning')) return { reason: 'ACCOUNT_WARNING' };
  const open = dialogs();
  if (visible(css('throttle')).length > 0 || open.some((dialog) => mentions(readable(dialog), 'throttle'))) return { reason: 'RATE_LIMITED' };
  if (isLoggedOut() || mentions(banners, 'logged_out') || (noApp && mentions(banners, 'account_chooser'))) return { reason: 'SESSION_NOT_READY' };
  if (editors.length === 0 && mentions(banners, 'will_not_load')) return { reason: 'CHAT_UNAVAILABLE' };
  if (mentions(`${banners} ${latestCards().join(' ')}`, 'chat_full')) return { reason: 'CHAT_FULL' };
  if (editors.length > 1) return { reason: 'UNKNOWN_LAYOUT', note: `${editors.length} things look like the editor` };
  const covering = open.find((dialog) => editors.length === 0 || dialog.matches('[aria-modal="true"], :modal') || !isReachable(editors[0]));
  if (covering) return { reason: 'DIALOG_IN_THE_WAY', note: describe(covering) };
  if (stopButton() || hasState(turns().slice(-1), 'turn_running')) return { reason: 'CHAT_BUSY' };
  // A new message would make the choice for the user.
  if (comparesAnswers(turns().slice(-1))) return { reason: 'CHOICE_NEEDED' };
  return isWorkConversation() ? { reason: 'WORK_MODE' } : null;
}

/** Every step that gives input starts here. */
function requireNoObstacle() {
  const found = obstacle();
  if (found) throw new Refusal(found.reason, found.note);
}

function conversationId() {
  return /\/c\/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\/?$/i.exec(location.pathname)?.[1].toLowerCase() ?? null;
}

function isWorkConversation() {
  const id = conversationId();
  if (!id) return false;
  return visible(`a[href$="/c/${id}"]`).some((link) => {
    const row = link.closest(css('sidebar_row')) ?? link;
    // The first text is the title, which may itself be "Work".
    const badges = row.querySelector(css('sidebar_title')) ? textNodes(row, css('sidebar_title')) : textNodes(row).slice(1);
    return badges.some((badge) => isLabel(badge.textContent, 'work_mode'));
  });
}
