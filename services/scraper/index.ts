/** `petrimesh/crawler`, and the net that `crawler` names on the command line. */
import { configurable } from 'petrimesh';
import { crawler } from './net/net.js';
import { Settings } from './settings.js';

export default configurable(Settings, crawler);
export { demo } from './net/scenario.js';
export type { ExtractorPage, HtmlItem, HtmlPage } from './reading/extracting/page.js';
export { normalise } from './reading/normalise.js';
export { crawler };
