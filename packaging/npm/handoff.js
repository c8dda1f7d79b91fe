#!/usr/bin/env node
// The `handoff` command of the npm package. It runs the binary in this platform's package.

import { spawn } from 'node:child_process';
import { accessSync, constants, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
const { name, optionalDependencies } = JSON.parse(readFileSync(new URL('package.json', import.meta.url), 'utf8'));
const platform = `${process.platform}-${process.arch}`;
const onWindows = process.platform === 'win32';

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function findBinary() {
  const wanted = `${name}-${platform}`;
  if (!(wanted in optionalDependencies)) fail(`Handoff has no binary for ${platform}. Build it from source, as its README says.`);
  try {
    const binary = require.resolve(`${wanted}/handoff${onWindows ? '.exe' : ''}`);
    accessSync(binary, constants.X_OK);
    return binary;
  } catch {
    return fail(
      `The package ${wanted}, which holds Handoff's binary, is missing or damaged. Run: npm install -g --include=optional ${name}\n` +
        'On a Linux without glibc, such as Alpine, build Handoff from source.',
    );
  }
}

const [binary, args] = [findBinary(), process.argv.slice(2)];
// Node.js 22.15 and later can replace this process, except on Windows.
if (!onWindows) process.execve?.(binary, [binary, ...args], process.env);

const child = spawn(binary, args, { stdio: 'inherit' });
// A terminal sends Ctrl-C to the child too, so passing it on would make it arrive twice.
process.on('SIGINT', () => onWindows || process.stdin.isTTY || process.stderr.isTTY || child.kill('SIGINT'));
for (const signal of /** @type {const} */ (['SIGTERM', 'SIGHUP'])) process.on(signal, () => child.kill(signal));
child.on('error', (error) => fail(`Cannot run ${binary}: ${error.message}`));
child.on('exit', (code, signal) => {
  if (!signal) process.exit(code);
  process.removeAllListeners(signal).kill(process.pid, signal);
});
