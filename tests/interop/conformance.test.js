// The official conformance suite, against the connector. An unexpected pass fails too.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { CHECKS, SCENARIOS } from './conformance/exceptions.js';
import { PACKAGES, PATIENCE, Rig, run } from './support/rig.js';

/** @typedef {{ id: string, status: string, errorMessage?: string }} Check */

const ERAS = ['2025-11-25', '2026-07-28'];
// Every scenario makes this check of whatever messages it saw.
const WIRE = 'wire-schema-valid';

const EXCEPTED = new Map(
  SCENARIOS.flatMap(({ why, ...outcomes }) =>
    Object.entries(outcomes).flatMap(([outcome, names]) => names.map((name) => [name, { why, outcome }])),
  ),
);

/**
 * @param {Rig} rig
 * @param {string} era
 * @returns {Promise<[scenario: string, checks: Check[]][]>}
 */
async function runSuite(rig, era) {
  const results = rig.folder(era);
  const args = ['server', '--url', await rig.connectorUrl(), '--requirements', era, '--output-dir', results];
  // It exits with 1 on any failed scenario; which ones may fail is judged here.
  const ran = await run(path.join(PACKAGES, '.bin/conformance'), args, { env: rig.env }).catch((error) => error);
  const folders = fs.readdirSync(results);
  assert.match(ran.stdout, /^Total: /m, `The suite did not finish: ${ran.stderr}`);
  return folders.map((folder) => [
    folder.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ''),
    JSON.parse(fs.readFileSync(path.join(results, folder, 'checks.json'), 'utf8')),
  ]);
}

/** @param {Check[]} checks */
const faults = (checks) => checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING');

/**
 * @param {string} scenario
 * @param {Check[]} checks
 */
function assertPasses(scenario, checks) {
  const found = faults(checks);
  const details = found.map(({ id, errorMessage }) => `${id}: ${errorMessage}`).join('\n');
  assert.deepEqual(found.map(({ id }) => id), CHECKS[scenario]?.fail ?? [], details || undefined);
  assert.ok(checks.some(({ id, status }) => status === 'SUCCESS' && id !== WIRE), 'Nothing was checked.');
}

/** @param {Check[]} checks */
function outcomeOf(checks) {
  if (checks.some(({ status }) => status === 'FAILURE')) return 'fail';
  return faults(checks).length > 0 ? 'warn' : 'hollow';
}

test('MCP conformance', { timeout: PATIENCE }, async (context) => {
  const rig = await Rig.create(context);
  const unseen = new Set([...EXCEPTED.keys(), ...Object.keys(CHECKS)]);
  for (const era of ERAS) {
    /** @type {Map<string, string[]>} */
    const left = new Map();
    for (const [scenario, checks] of await runSuite(rig, era)) {
      const name = EXCEPTED.has(`${era}/${scenario}`) ? `${era}/${scenario}` : scenario;
      unseen.delete(name);
      const exception = EXCEPTED.get(name);
      if (exception) {
        assert.equal(outcomeOf(checks), exception.outcome, `${era} ${scenario} has changed its outcome.`);
        assert.deepEqual(faults(checks).filter(({ id }) => id === WIRE), []);
        left.set(exception.why, [...(left.get(exception.why) ?? []), scenario]);
      } else {
        const but = CHECKS[scenario] ? `, but for ${CHECKS[scenario].fail.length} checks. ${CHECKS[scenario].why}` : '';
        await context.test(`${era} ${scenario}${but}`, () => assertPasses(scenario, checks));
      }
    }
    for (const [why, scenarios] of left) context.diagnostic(`${era}: ${scenarios.length} do not apply. ${why}`);
  }
  assert.deepEqual([...unseen], [], 'These exceptions name no scenario that ran.');
});
