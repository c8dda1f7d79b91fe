// The real Claude Code and Codex install the plugin from this checkout, and its hooks resume them.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';

import { claude, codex, loopbackOnly } from './hosts/clis.js';
import { conclude, handOff } from './hosts/conversation.js';
import { startSession } from './hosts/session.js';
import { CHECKOUT, HANDOFF, PATIENCE } from './support/rig.js';

/** @type {{ cli: import('./hosts/clis.js').Cli, verb: string }[]} */
const HOSTS = [
  { cli: { ...claude, args: [...claude.args, 'mcp__plugin_handoff_chatgpt-mcp'] }, verb: 'install' },
  {
    cli: {
      ...codex,
      // With plugins on, Codex looks for OpenAI's catalogue of them.
      env: loopbackOnly,
      files: (url) => {
        const config = codex.files?.(url)['.codex/config.toml'] ?? '';
        return { '.codex/config.toml': config.replace('features.plugins', 'features.remote_plugin') };
      },
    },
    verb: 'add',
  },
];

describe('the plugin', { concurrency: 2 }, () => {
  for (const { cli, verb } of HOSTS) {
    /** @type {(context: import('node:test').TestContext, has: { binary: boolean, setup: boolean }) => ReturnType<typeof startSession>} */
    const start = async (context, has) => {
      const session = await startSession(cli, context, async (rig, runCli) => {
        rig.env.CHATGPT_MCP_HOME = rig.home;
        if (has.binary) fs.symlinkSync(HANDOFF, path.join(rig.bin, 'handoff'));
        if (has.setup) await rig.handoff('setup', '--hosts-only', '--yes');
        await runCli('plugin', 'marketplace', 'add', CHECKOUT);
        await runCli('plugin', verb, 'handoff@handoff');
      });
      session.child.stdin.end();
      return session;
    };

    test(`resumes ${cli.name}, and setup then leaves it alone`, { timeout: PATIENCE }, async (context) => {
      const session = await start(context, { binary: true, setup: false });
      const opening = await session.nextTurn();
      for (const offered of [/handoff:chatgpt-mcp/, /handoff:[a-z-]*ask/, /handoff:[a-z-]*review/]) assert.match(opening.request, offered);
      await conclude(session, await handOff(session, opening), 1);
      assert.match(await session.rig.handoff('setup', '--hosts-only', '--yes'), /uses Handoff's plugin/);
      assert.ok(!fs.existsSync(path.join(session.rig.home, 'hosts.json')));
    });

    test(`resumes ${cli.name} once, beside setup's hooks`, { timeout: PATIENCE }, async (context) => {
      const session = await start(context, { binary: true, setup: true });
      await conclude(session, await handOff(session, await session.nextTurn()), 1);
      assert.equal(session.rig.hookWaits(), 1);
    });

    test(`tells ${cli.name} what to install when the binary is missing`, { timeout: PATIENCE }, async (context) => {
      const session = await start(context, { binary: false, setup: false });
      const turn = await session.nextTurn();
      assert.match(turn.request, /needs the handoff program/);
      turn.reply({ text: 'Done.' });
      const { code, output } = await session.finish();
      assert.equal(code, 0, output);
    });
  }
});
