import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['target/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
  {
    files: ['tests/desktop/*.js'],
    languageOptions: { globals: { imports: 'readonly', ARGV: 'readonly' } },
  },
  { files: ['tests/interop/**/*.js', 'packaging/**/*.js'], languageOptions: { globals: globals.node } },
  { files: ['hooks/js/*.js'], languageOptions: { globals: { ...globals.node, SETUP: 'readonly' } } },
  {
    // These are plain scripts that share one scope; tsc checks their names across files.
    files: ['cdp-worker/**/*.js'],
    languageOptions: { sourceType: 'script' },
    rules: { 'no-undef': 'off', 'no-unused-vars': ['error', { vars: 'local' }] },
  },
];
