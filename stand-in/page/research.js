// The cross-origin frame of a deep research run. `research-frame.js` is its inside.

import { language } from './labels.js';
import { el } from './markup.js';
import { report, reportWrong } from './state.js';
/** @import { Turn } from './types.js' */

/** Browsers resolve any name under `localhost` to loopback, yet treat it as another site. */
const FRAME_ORIGIN = `http://connector_openai_deep_research.web-sandbox.localhost:${location.port}`;

/** @type {Map<string, { frame: HTMLIFrameElement, turn: Turn, isReady: boolean }>} By reply id. */
const researchRuns = new Map();

/** @param {Turn} turn */
export function researchFrame(turn) {
  if (!turn.research) return null;
  const attributes = {
    title: 'internal://deep-research',
    style: 'width:100%;height:260px;border:1px solid #ccc',
  };
  const frame = /** @type {HTMLIFrameElement} */ (el('iframe', attributes));
  frame.src = `${FRAME_ORIGIN}/research-frame?run=${turn.replyId}`;
  researchRuns.set(turn.replyId, { frame, turn, isReady: false });
  return frame;
}

/** @param {Turn} turn */
export function updateResearchFrame(turn) {
  const run = researchRuns.get(turn.replyId);
  if (!run) return;
  run.turn = turn;
  if (run.isReady)
    run.frame.contentWindow?.postMessage({ ...turn.research, labels: language().labels }, FRAME_ORIGIN);
}

addEventListener('message', ({ source, data }) => {
  const run = [...researchRuns.values()].find(({ frame }) => frame.contentWindow === source);
  if (!run) return;
  if (data === 'ready') {
    run.isReady = true;
    updateResearchFrame(run.turn);
  } else if (data === 'start' || data === 'stop') {
    report({ type: 'research', replyId: run.turn.replyId, command: data });
  } else {
    reportWrong('clickedDecoy', `${data} in a research frame`);
  }
});
