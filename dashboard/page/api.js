// Calls to the daemon, and the stream that says when to look again.

const KEY = 'handoff-key';
const RETRY_MS = 1000;

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const OFFLINE = 'The daemon is not running. Run `handoff dashboard` in a terminal to start it; this page then carries on.';

/** While the daemon is away another program could have its port, so the key is not sent until the daemon proves itself. */
let isProven = false;
/** Ends the current stream of events. */
let hangUp = new AbortController();

/**
 * @param {string} path
 * @param {RequestInit} request
 */
async function send(path, request) {
  const response = await fetch(path, request).catch(() => {
    throw new Refusal(OFFLINE, 0);
  });
  if (response.ok) return response;
  // Connecting again finds out whether this browser is still signed in.
  if (response.status === 401) hangUp.abort();
  const body = await response.json().catch(() => ({}));
  throw new Refusal(body.error ?? `The daemon refused this (${response.status}). Load the page again.`, response.status);
}

/** @param {unknown} body */
const posting = (body) => ({ method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });

/**
 * @param {string} path
 * @param {RequestInit} request
 */
async function sendWithKey(path, request = {}) {
  if (!isProven) throw new Refusal(OFFLINE, 0);
  return send(path, { ...request, headers: { ...request.headers, 'x-handoff-key': localStorage.getItem(KEY) ?? '' } });
}

/**
 * @param {string} path
 * @param {Record<string, string | number | boolean | undefined>} query empty values are left out
 */
export async function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return (await sendWithKey(`${path}?${new URLSearchParams(given)}`)).json();
}

/**
 * @param {string} path
 * @param {unknown} body
 * @param {string} once calls with the same value are carried out once
 */
export async function post(path, body = {}, once = '') {
  const request = posting(body);
  return (await sendWithKey(path, { ...request, headers: { ...request.headers, 'idempotency-key': once } })).json();
}

/** @param {string} path */
export async function remove(path) {
  return (await sendWithKey(path, { method: 'DELETE' })).json();
}

/** @param {string} path */
export async function getBlob(path) {
  return (await sendWithKey(path)).blob();
}

/** @param {string} ticket */
export async function enter(ticket) {
  localStorage.setItem(KEY, await (await send('/page/enter', posting(ticket))).json());
}

/** @param {string} text */
export async function digest(text) {
  const bytes = new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, '0')).join('');
}

async function proveDaemon() {
  const challenge = crypto.randomUUID();
  const proof = await (await send('/page/prove', posting(challenge))).json();
  isProven = proof === (await digest(`${challenge}:${await digest(localStorage.getItem(KEY) ?? '')}`));
  if (!isProven) throw new Refusal('This browser is not signed in. Run `handoff dashboard` for a new link.', 401);
}

/** @returns {Promise<unknown>} */
const nextVisibilityChange = () => new Promise((done) => document.addEventListener('visibilitychange', done, { once: true }));

/**
 * Follows the daemon over restarts, and fails once this browser is no longer signed in.
 * @param {{ changed: () => void, lost: (why: string) => void }} listener
 * @returns {Promise<never>}
 */
export async function follow({ changed, lost }) {
  // A browser has only six connections to a host, so a hidden tab closes its stream.
  document.addEventListener('visibilitychange', () => document.hidden && hangUp.abort());
  for (;;) {
    while (document.hidden) await nextVisibilityChange();
    hangUp = new AbortController();
    try {
      await proveDaemon();
      const events = (await sendWithKey('/page/events', { signal: hangUp.signal })).body?.getReader();
      let heard = 0;
      for (; events && !(await events.read()).done; heard += 1) changed();
      // The daemon ends the stream when it stops or signs this browser out. Connecting again tells which.
      if (heard > 0) hangUp.abort();
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) throw error;
    }
    isProven = false;
    if (!hangUp.signal.aborted) {
      lost(OFFLINE);
      await new Promise((done) => setTimeout(done, RETRY_MS));
    }
  }
}
