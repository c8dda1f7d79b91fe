// One conversation with a real CLI, by default for a user who has run `handoff setup` and nothing else.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';

import { PACKAGES, Rig, run } from '../support/rig.js';
import { startModel } from './model.js';

/**
 * @param {import('./clis.js').Cli} cli
 * @param {import('node:test').TestContext} test
 * @param {(rig: Rig, runCli: (...args: string[]) => Promise<unknown>) => Promise<unknown>} install connects the CLI to Handoff
 */
export async function startSession(cli, test, install = (rig) => rig.handoff('setup', '--hosts-only', '--yes')) {
  const rig = await Rig.create(test);
  const ended = new AbortController();
  const model = await startModel(cli.api, rig, ended.signal);
  const program = path.join(rig.bin, path.basename(cli.program));
  fs.symlinkSync(path.join(PACKAGES, cli.program), program);
  for (const [name, text] of Object.entries(cli.files?.(model.url) ?? {})) rig.write(name, text);
  const options = () => ({ env: { ...rig.env, ...cli.env?.(model.url) }, cwd: rig.workspace });
  await install(rig, (...args) => run(program, args, options()));

  const child = spawn(program, cli.args, { ...options(), detached: true });
  let output = '';
  for (const pipe of [child.stdout, child.stderr]) pipe.on('data', (chunk) => (output += chunk));
  const exit = once(child, 'close').then(([code]) => {
    ended.abort(new Error(`${cli.name} ended too soon, with code ${code}`));
    return { code, output };
  });
  let passed = false;
  rig.atEnd(async () => {
    // Its whole process group, as some are wrappers around the real program.
    if (child.pid && child.exitCode === null && !child.signalCode) process.kill(-child.pid, 'SIGKILL');
    if (!passed) console.error(`${cli.name} printed:\n${output}`);
  });

  return {
    rig,
    child,
    nextTurn: model.nextTurn,
    ended: ended.signal,
    /** For a server, which does not end by itself. */
    expectToBeKilled: () => void (passed = true),
    /** Waits for the CLI to end by itself. */
    async finish() {
      const finished = await exit;
      passed = finished.code === 0;
      return finished;
    },
  };
}

/** @typedef {Awaited<ReturnType<typeof startSession>>} Session */
