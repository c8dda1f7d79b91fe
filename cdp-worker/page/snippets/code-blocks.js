/**
 * Runs in the page's own world. The full text of each CodeMirror block, in document order.
 * @param {string} selector
 */
function codeBlocks(selector) {
  return [...document.querySelectorAll(selector)].map((element) => {
    const { cmTile, cmView } = /** @type {any} */ (element);
    return (cmTile ?? cmView)?.view?.state?.doc?.toString().toWellFormed() ?? null;
  });
}
