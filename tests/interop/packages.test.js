// A user with no compiler installs what scripts/package makes, with the real npm and the shell installer.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { after, describe, test } from 'node:test';

import { codex, loopbackOnly } from './hosts/clis.js';
import { startModel } from './hosts/model.js';
import { startRelease } from './support/release.js';
import { CHECKOUT, PACKAGES, PATIENCE, Rig, run } from './support/rig.js';

const release = await startRelease();
after(release.close);
const [{ version }] = release.manifests;

/**
 * A user who has Node.js, with npm pointed at the loopback registry.
 * @param {import('node:test').TestContext} context
 */
async function userWithNode(context) {
  const rig = await Rig.create(context);
  for (const name of ['npm', 'npx']) fs.symlinkSync(path.join(path.dirname(process.execPath), name), path.join(rig.bin, name));
  rig.write('.npmrc', `registry=${release.url}\nprefix=${rig.root}\naudit=false\nfund=false\nupdate-notifier=false\n`);
  rig.env.CHATGPT_MCP_HOME = rig.home;
  /** @param {string} line */
  const shell = async (line) => (await run('sh', ['-c', line], { env: rig.env, cwd: rig.workspace })).stdout;
  return { rig, shell };
}

describe('installing without a compiler', { concurrency: 2, timeout: PATIENCE }, () => {
  test('the npm packages have no install script', () => {
    assert.deepEqual(release.manifests.map(({ scripts }) => scripts), [undefined, undefined]);
  });

  test("after npx, the hooks outlive npm's cache and Node.js, until uninstall", async (context) => {
    const { rig, shell } = await userWithNode(context);
    await shell('npx --yes handoff-chatgpt setup --hosts-only --yes --host claude');

    // The launcher passes on arguments, input and the exit code, also where Node.js has no execve.
    const launcher = (await shell('echo "$HOME"/.npm/_npx/*/node_modules/.bin/handoff')).trim();
    for (const node of ['node', `node --import 'data:text/javascript,delete process.execve'`]) {
      assert.equal(await shell(`echo '{"session_id":"s"}' | ${node} ${launcher} hook claude stop 2>&1`), '{}\n');
      await assert.rejects(shell(`${node} ${launcher} 'no such command'`), { code: 2, stderr: /'no such command'/ });
    }
    await shell(`rm -r "$HOME"/.npm/_npx/*/node_modules/handoff-chatgpt-*`);
    await assert.rejects(shell(launcher), { code: 1, stderr: /is missing or damaged. Run: npm install/ });

    await shell(`rm -r "$HOME/.npm" ${rig.bin}/*`);
    /** @param {string} name */
    const read = (name) => JSON.parse(fs.readFileSync(path.join(rig.user, name), 'utf8'));
    const hook = read('.claude/settings.json').hooks.Stop[0].hooks[0].command;
    assert.equal(await shell(`echo '{"session_id":"s"}' | ${hook} 2>&1`), '{}\n');
    const program = read('.claude.json').mcpServers['chatgpt-mcp'].command;
    await run(program, ['uninstall', '--yes'], { env: rig.env, cwd: rig.workspace });
    assert.ok(!fs.existsSync(program));
  });

  test('the shell installer installs only a download with the right checksum', async (context) => {
    const { rig, shell } = await userWithNode(context);
    /** @param {string} place */
    const install = async (place) => {
      const made = await run(path.join(CHECKOUT, 'packaging/installer'), [`${release.url}/${place}`, version, release.folder]);
      rig.write('install.sh', made.stdout);
      return shell('sh <"$HOME/install.sh"');
    };
    rig.write('.local/bin/handoff', 'the earlier version');
    await assert.rejects(install('altered'), { code: 1, stderr: /wrong checksum/ });
    await assert.rejects(install('gone'), { code: 1, stderr: /Cannot download/ });
    assert.equal(await shell('cd "$HOME/.local/bin" && ls -A && cat handoff'), 'handoff\nthe earlier version');

    assert.match(await install('repository'), /Put that folder first in your PATH/);
    assert.equal(await shell('cd "$HOME/.local/bin" && ls -A && ./handoff --version'), `handoff\nhandoff ${version}\n`);
  });
});

// After the others, so that they do not count towards its time.
test('from an empty home to a first answer in three commands and two questions', { timeout: PATIENCE }, async (context) => {
  const { rig, shell } = await userWithNode(context);
  fs.rmSync(rig.home, { recursive: true });
  const ended = new AbortController();
  const model = await startModel(codex.api, rig, ended.signal);
  // With no settings file, these keep the test away from this machine's keyring and ports.
  Object.assign(rig.env, loopbackOnly(model.url), { HANDOFF_KEYRING: 'false', HANDOFF_REMOTE_MCP_PORT: '0' });
  const began = performance.now();

  // 1. Codex is linked from this folder's packages, as the registry has only Handoff's.
  await shell(`npm install --global handoff-chatgpt '${PACKAGES}/@openai/codex'`);
  // 2. This stands in for `codex login`.
  for (const [name, text] of Object.entries(codex.files?.(model.url) ?? {})) rig.write(name, text);
  // 3. In a terminal, pressing Enter at each question.
  const inTerminal = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';
  const setup = spawn('python3', ['-c', inTerminal, 'handoff', 'setup'], { env: rig.env, cwd: rig.workspace });
  rig.atEnd(() => setup.kill());
  let [screen, questions] = ['', 0];
  setup.stdout.on('data', (chunk) => {
    screen += chunk;
    if (!/(\]|\]:) $/.test(screen)) return;
    questions++;
    setup.stdin.write('\n');
  });
  const exit = once(setup, 'close').finally(() => ended.abort(new Error(`Setup ended too soon:\n${screen}`)));

  const turn = await model.nextTurn();
  turn.reply({ text: turn.request.match(/is this word: ([\w-]+)/)?.[1] ?? assert.fail(turn.request) });
  assert.deepEqual(await exit, [0, null], screen);
  assert.match(screen, /An answer came from[^]*Handoff works/);
  assert.equal(questions, 2, screen);
  context.diagnostic(`First answer after ${((performance.now() - began) / 1000).toFixed(1)} s`);
});
