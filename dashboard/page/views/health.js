// Doctor's checks. Those that need attention are listed, and the others fold into one line.

import { post } from '../api.js';
import { badge, button, card, messageOf } from '../controls.js';
import { draw, h } from '../dom.js';
import { capitalised, count, sentence, time } from '../format.js';

/** @import { Check, Status } from '../types.js' */

/** @type {Record<string, [label: string, tone: string]>} */
const VERDICTS = { ok: ['OK', 'good'], warn: ['Warning', 'warn'], fail: ['Failed', 'bad'], skip: ['Skipped', 'idle'] };

/**
 * A check looks at ChatGPT's page, so its result is kept until the status suggests another.
 * @type {{ cause: string, result: Promise<{ at: string, checks: Check[] }> } | undefined}
 */
let cached;

/** @param {Status} status */
const causeOf = ({ daemon, blocked, connector, warnings, settings }) =>
  JSON.stringify([
    daemon.pid, blocked?.reason, warnings, settings.filter(({ key }) => /^(chat|api|codex|browser|tunnel|connector)\./.test(key)),
    connector.problem?.reason, connector.tunnel.state, connector.needsRefresh, connector.urlChanged, !connector.lastContact, !connector.lastCalled,
  ]);

/** @param {string} name */
const checkName = (name) => ({ chatgpt: 'ChatGPT', api: 'API' })[name] ?? capitalised(name);

/** @param {Check} check */
function checkRow({ name, verdict, detail, fix }) {
  const [label, tone] = VERDICTS[verdict];
  return h('li', 'check', h('div', 'head', h('strong', {}, checkName(name)), badge(label, tone)), h('p', 'muted', sentence(detail)), fix && h('p', {}, sentence(fix)));
}

/**
 * Replaces the queue's counts with those that the rest of the page shows.
 * @param {Check} check
 * @param {Status} status
 */
const withLiveCounts = (check, { queued, running }) =>
  check.name === 'queue' && check.verdict === 'ok' ? { ...check, detail: `${queued.toLocaleString()} queued, ${running} running` } : check;

/** @param {(checks: Check[], status: Status) => void} checked called whenever checks are shown */
export function health(checked) {
  const [warning, body, troubles, passing, summary, foot] = [h('div'), h('div'), h('ul', 'rows'), h('ul', 'rows'), h('summary'), h('p', 'muted padded checked')];
  const results = [troubles, h('details', 'passing', summary, passing), foot];
  /** @type {Status} */
  let latest;

  /** @param {Status} status */
  async function refresh(status) {
    latest = status;
    const cause = causeOf(status);
    if (cached?.cause !== cause) {
      cached = { cause, result: post('/page/health').then((checks) => ({ checks, at: new Date().toISOString() })) };
      draw(body, 'checking', () => h('p', 'muted padded', 'Checking…'));
    }
    const asked = cached;
    try {
      const result = await asked.result;
      if (asked === cached) show(result.checks.map((check) => withLiveCounts(check, latest)), result.at);
    } catch (error) {
      if (asked !== cached) return;
      cached = undefined;
      draw(body, 'failed', () => h('p', 'padded', sentence(messageOf(error))));
    }
  }

  /**
   * @param {Check[]} checks
   * @param {string} at
   */
  function show(checks, at) {
    const [failed, warned, ok, skipped] = ['fail', 'warn', 'ok', 'skip'].map((verdict) => checks.filter((check) => check.verdict === verdict));
    draw(body, 'results', () => results);
    draw(troubles, [failed, warned], () => [...failed, ...warned].map(checkRow));
    draw(passing, [ok, skipped], () => [...ok, ...skipped].map(checkRow));
    summary.textContent = `${count(ok.length, 'check')} ${ok.length === 1 ? 'passes' : 'pass'}${skipped.length ? `, ${skipped.length} skipped` : ''}`;
    draw(foot, at, () => ['Checked at ', time(at)]);
    const names = [...new Set(failed.map((check) => checkName(check.name)))];
    draw(warning, names, () => names.length > 0 && h('p', 'strip warn', `Not working: ${names.join(', ')}. Health, below, has the fix.`));
    checked(checks, latest);
  }

  const checkAgain = button('Check again', () => void (cached = undefined), { class: 'quiet' });
  return { element: card('Health', checkAgain, body), warning, refresh };
}
