// What of the conformance suite does not apply to Handoff's connector, and why. All else must pass.

/**
 * Whole scenarios, under the outcome that they are known to have.
 * `hollow`: nothing fails, but nothing of the scenario's subject was shown either.
 * @type {{ why: string, fail?: string[], warn?: string[], hollow?: string[] }[]}
 */
export const SCENARIOS = [
  {
    why: 'Handoff offers no resources, and declares none.',
    fail: [
      'resources-list',
      'resources-read-binary',
      'resources-read-text',
      'resources-subscribe',
      'resources-templates-read',
      'resources-unsubscribe',
    ],
    warn: ['sep-2164-resource-not-found'],
  },
  {
    why: 'It offers no prompts, completions or log messages, and declares none.',
    fail: [
      'completion-complete',
      'logging-set-level',
      'prompts-get-embedded-resource',
      'prompts-get-simple',
      'prompts-get-with-args',
      'prompts-get-with-image',
      'prompts-list',
      'tools-call-with-logging',
    ],
  },
  {
    why: "They call a tool of the suite's own reference server by name. The two hollow ones are content with our error for an unknown tool.",
    fail: [
      'http-custom-header-server-validation',
      'json-schema-2020-12',
      'tools-call-audio',
      'tools-call-embedded-resource',
      'tools-call-image',
      'tools-call-mixed-content',
      'tools-call-with-progress',
    ],
    hollow: ['tools-call-error', 'tools-call-simple-text'],
  },
  {
    why: 'No tool asks the client for anything: no elicitation, sampling or roots.',
    fail: [
      'elicitation-sep1034-defaults',
      'elicitation-sep1330-enums',
      'input-required-result-basic-elicitation',
      'input-required-result-basic-list-roots',
      'input-required-result-basic-sampling',
      'input-required-result-capability-check',
      'input-required-result-multi-round',
      'input-required-result-multiple-input-requests',
      'input-required-result-non-tool-request',
      'input-required-result-request-state',
      'input-required-result-result-type',
      'input-required-result-tampered-state',
      'tools-call-elicitation',
      'tools-call-sampling',
    ],
    warn: ['input-required-result-missing-input-response', 'input-required-result-validate-input'],
    hollow: ['input-required-result-ignore-extra-params'],
  },
  {
    why: 'The connector has no session or event stream, as ChatGPT needs none and some tunnels carry none.',
    warn: ['2025-11-25/server-sse-multiple-streams', 'server-sse-polling'],
    hollow: ['server-session-lifecycle'],
  },
  {
    why: "MCP's tasks extension is optional, and not declared. Handoff's tasks are not those.",
    fail: [
      'tasks-capability-negotiation',
      'tasks-dispatch-and-envelope',
      'tasks-lifecycle',
      'tasks-mrtr-composition',
      'tasks-mrtr-input',
      'tasks-request-headers',
      'tasks-request-state-removal',
      'tasks-required-task-error',
      'tasks-wire-fields',
    ],
    hollow: ['tasks-status-notifications'],
  },
];

/**
 * Single checks that fail in a scenario that otherwise applies.
 * @type {Record<string, { why: string, fail: string[] }>}
 */
export const CHECKS = {
  caching: {
    why: 'It also lists prompts and resources.',
    fail: [
      'sep-2549-prompts-list-caching-hints',
      'sep-2549-resources-list-caching-hints',
      'sep-2549-resources-templates-list-caching-hints',
    ],
  },
  'server-stateless': {
    why: "It also calls the reference server's tool that needs sampling.",
    fail: ['sep-2575-server-rejects-undeclared-capability', 'sep-2575-missing-capability-http-400'],
  },
};
