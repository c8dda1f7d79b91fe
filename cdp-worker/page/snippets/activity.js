/**
 * Runs in a tab that a person opened in Handoff's browser. Gives numbers that change when they use
 * it, and none of its text.
 * @returns {number[]}
 */
function activity() {
  const inputs = ['keydown', 'pointerdown', 'pointerover'].map((kind) => performance.eventCounts.get(kind) ?? 0);
  // Typing in a frame, and listening, leave no count here.
  const isInFrame = document.hasFocus() && document.activeElement instanceof HTMLIFrameElement;
  const media = /** @type {NodeListOf<HTMLMediaElement>} */ (document.querySelectorAll('audio, video'));
  const isHeard = [...media].some((player) => !player.paused && !player.muted);
  return [performance.timeOrigin, window.scrollY, ...inputs, isInFrame || isHeard ? Date.now() : 0];
}
