// How each real CLI is pointed at the mock model, with telemetry and updates off.
// Nothing here names Handoff's server or hooks: that is for `handoff setup` alone.

import { chatCompletions, generateContent, messages, responses } from './apis.js';

/**
 * @typedef {object} Cli
 * @property {string} name
 * @property {string} program under node_modules; its file name is the command
 * @property {import('./model.js').Api} api
 * @property {string[]} args its flags stand in for the approvals that a user would give
 * @property {(url: string) => Record<string, string>} [env]
 * @property {(url: string) => Record<string, string>} [files] under the user's home, before setup
 */

/**
 * Sends a CLI's requests for other hosts to the mock model, which refuses them.
 * @param {string} url
 */
export const loopbackOnly = (url) => ({ HTTPS_PROXY: url, https_proxy: url, NO_PROXY: '127.0.0.1,localhost' });

/** @type {Cli} */
export const claude = {
  name: 'Claude Code',
  // Its wrapper package needs an install script, and none is run.
  program: `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`,
  api: messages,
  args: ['-p', 'go', '--allowedTools', 'mcp__chatgpt-mcp'],
  env: (url) => ({
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: 'dummy',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
  }),
};

/** @type {Cli} */
export const codex = {
  name: 'Codex',
  program: '.bin/codex',
  api: responses,
  args: ['exec', '--skip-git-repo-check', '--dangerously-bypass-hook-trust', 'go'],
  files: (url) => ({
    '.codex/config.toml': `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
`,
  }),
};

/** @type {Cli} */
export const gemini = {
  name: 'Gemini CLI',
  program: '.bin/gemini',
  api: generateContent,
  args: ['-m', 'gemini-2.5-flash', '--approval-mode', 'yolo', '-p', 'go'],
  env: (url) => ({ GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: 'true' }),
  files: () => ({
    '.gemini/settings.json': JSON.stringify({
      security: { auth: { selectedType: 'gemini-api-key' } },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    }),
  }),
};

/** @type {Cli} */
export const copilot = {
  name: 'Copilot CLI',
  program: '.bin/copilot',
  api: chatCompletions,
  args: ['-p', 'go', '--allow-all-tools'],
  env: (url) => ({
    COPILOT_OFFLINE: 'true',
    COPILOT_AUTO_UPDATE: 'false',
    COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
    COPILOT_MODEL: 'mock',
  }),
};

/** @type {Cli} */
export const opencode = {
  name: 'OpenCode',
  // Its wrapper package needs an install script, and brings four builds for Linux.
  program: `opencode-${process.platform}-${process.arch}/bin/opencode`,
  api: chatCompletions,
  // Its terminal interface is a client of this server. `opencode run` exits when the turn ends.
  args: ['serve', '--hostname', '127.0.0.1', '--port', '0'],
  env: (url) => ({
    ...loopbackOnly(url),
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    OPENCODE_DISABLE_AUTOUPDATE: '1',
    OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
  }),
  files: (url) => ({
    // OpenCode must merge this with the opencode.json that setup writes.
    '.config/opencode/opencode.jsonc': JSON.stringify({
      model: 'mock/mock',
      provider: { mock: { npm: '@ai-sdk/openai-compatible', options: { baseURL: `${url}/v1` }, models: { mock: {} } } },
      agent: { careful: { mode: 'primary', prompt: 'You are the careful agent.' } },
    }),
    // With these two it does not install its plugin library, which our plugin does not use.
    '.config/opencode/node_modules/.keep': '',
    '.config/opencode/package-lock.json': JSON.stringify({ packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } } }),
  }),
};

/** @type {Cli} */
export const pi = {
  name: 'Pi',
  program: '.bin/pi',
  api: chatCompletions,
  args: ['--model', 'mock/mock', '-p', 'go'],
  env: () => ({ PI_OFFLINE: '1' }),
  files: (url) => ({
    '.pi/agent/models.json': JSON.stringify({
      providers: { mock: { baseUrl: `${url}/v1`, api: 'openai-completions', apiKey: 'dummy', models: [{ id: 'mock' }] } },
    }),
  }),
};
