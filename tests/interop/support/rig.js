// A throw-away user with a Handoff of their own, on loopback.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { on, once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';

export const run = promisify(execFile);
export const PACKAGES = path.join(import.meta.dirname, '../node_modules');
export const CHECKOUT = path.join(import.meta.dirname, '../../..');
export const HANDOFF = process.env.HANDOFF_BIN ?? assert.fail('Run this through scripts/interop.');

/** Only turns a hang into a failure. */
export const PATIENCE = 180_000;

/**
 * @param {import('node:net').Server} server
 * @returns {Promise<number>} its port
 */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return /** @type {import('node:net').AddressInfo} */ (server.address()).port;
}

async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

export class Rig {
  /** @type {(() => unknown)[]} */
  #endings = [];

  /**
   * With the manual backend, so a task waits until the test plays ChatGPT. Starts nothing.
   * @param {import('node:test').TestContext} test
   */
  static async create(test) {
    const rig = new Rig();
    test.after(() => rig.#remove());
    fs.writeFileSync(
      path.join(rig.home, 'config.toml'),
      `chat = { backend = "manual", url = "http://127.0.0.1:${await freePort()}/" }
connector = { port = ${await freePort()} }
daemon = { keyring = false, notifications = false, keep_awake = false }
`,
    );
    return rig;
  }

  constructor() {
    this.root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), 'handoff-interop-')));
    this.user = this.folder('user');
    this.workspace = this.folder('workspace');
    this.bin = this.folder('bin');
    // No variable names it, and it needs quoting: a host finds it only through what setup wrote.
    this.home = this.folder("handoff's home");
    fs.symlinkSync(process.execPath, path.join(this.bin, 'node'));
    /** @type {Record<string, string>} The whole environment of every program. */
    this.env = { HOME: this.user, TMPDIR: this.folder('tmp'), PATH: `${this.bin}:/usr/bin:/bin` };
  }

  /** @param {string} name */
  folder(name) {
    const folder = path.join(this.root, name);
    fs.mkdirSync(folder, { recursive: true });
    return folder;
  }

  /**
   * @param {string} name relative to the user's home folder
   * @param {string} text
   */
  write(name, text) {
    const file = path.join(this.user, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
  }

  /** @param {string[]} args */
  async handoff(...args) {
    const options = { env: this.env, cwd: this.workspace };
    const running = run(HANDOFF, ['--home', this.home, ...args], options);
    // `ask` waits a while for input on an open pipe.
    running.child.stdin?.end();
    return (await running).stdout;
  }

  /**
   * Starts the daemon unless it is running.
   * @returns {Promise<string>}
   */
  async connectorUrl() {
    return JSON.parse(await this.handoff('connector-url', '--json')).local;
  }

  /** How often the daemon has logged that a stop hook is waiting in it. */
  hookWaits() {
    const logs = this.folder("handoff's home/logs");
    const texts = fs.readdirSync(logs).map((name) => fs.readFileSync(path.join(logs, name), 'utf8'));
    return texts.join('').split('hook waiting').length - 1;
  }

  /**
   * @param {number} earlier what `hookWaits` gave before
   * @param {AbortSignal} signal
   */
  async hookIsWaiting(earlier, signal) {
    const watcher = fs.watch(path.join(this.home, 'logs'));
    const changes = on(watcher, 'change', { signal });
    try {
      while (this.hookWaits() <= earlier) await changes.next();
    } finally {
      watcher.close();
    }
  }

  /** @param {() => unknown} ending runs before the daemon is stopped */
  atEnd(ending) {
    this.#endings.unshift(ending);
  }

  async #remove() {
    for (const ending of this.#endings) await ending();
    await this.handoff('stop');
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
