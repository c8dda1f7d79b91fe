/**
 * Runs in the deep research frame. The report's markup, once the frame says that it is done.
 * @param {string[]} donePhrases
 */
function researchReport(donePhrases) {
  const inner = document.querySelector('iframe')?.contentDocument ?? document;
  const text = inner.body?.innerText.toLowerCase() ?? '';
  if (!donePhrases.some((phrase) => text.includes(phrase.toLowerCase()))) return null;
  return inner.querySelector('h1')?.parentElement?.outerHTML.toWellFormed() ?? null;
}
