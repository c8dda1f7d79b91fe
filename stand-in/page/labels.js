// Interface text in the account's language.

import { arabic } from './labels/arabic.js';
import { english } from './labels/english.js';
import { german } from './labels/german.js';
import { vietnamese } from './labels/vietnamese.js';
import { site } from './state.js';

const LANGUAGES = {
  english: { tag: 'en-US', direction: 'ltr', labels: english },
  vietnamese: { tag: 'vi-VN', direction: 'ltr', labels: vietnamese },
  german: { tag: 'de-DE', direction: 'ltr', labels: german },
  arabic: { tag: 'ar', direction: 'rtl', labels: arabic },
};

export function language() {
  return LANGUAGES[site.settings.language];
}

/**
 * @param {keyof typeof english} key
 * @param {(string | number)[]} values
 */
export function label(key, ...values) {
  return language().labels[key].replaceAll('{}', () => String(values.shift()));
}
