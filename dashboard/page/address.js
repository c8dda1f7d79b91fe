// A view's search and filters, kept in the page's address so that Reload and Back restore them.

/** @typedef {Record<string, string>} Query */

export const queryInAddress = () => new URLSearchParams(/\?(.*)/.exec(location.hash)?.[1]);

/**
 * The current view's address with another query.
 * @param {Query} query empty values are left out
 */
export function addressWith(query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return location.hash.split('?')[0] + (text && `?${text}`);
}

/**
 * Adds no entry to the history, so Back does not step through each letter of a search.
 * @param {Query} query
 */
export const replaceQuery = (query) => history.replaceState(null, '', addressWith(query));
