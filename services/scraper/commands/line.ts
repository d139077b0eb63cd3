/** What every format says of a page. */
import type { Page } from '../net/colours.js';

export const COLUMNS = [
  'url',
  'domain',
  'status',
  'depth',
  'attempts',
  'contentType',
  'title',
  'links',
  'error',
  'note',
  'fetchedAt',
] as const;

export function lineOf(page: Page): Record<string, unknown> {
  return {
    ...Object.fromEntries(COLUMNS.map((name) => [name, page[name]])),
    fetchedAt: new Date(page.fetchedAt).toISOString(),
  };
}
