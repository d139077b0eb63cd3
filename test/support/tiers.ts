/** The options of a test that `npm test` leaves to `npm run test:full`. A whole file says `@module-tag full` instead. */
export const FULL = { tags: ['full'] };

/** For a slow variant of what other tests cover. `.ci/run` has no time for it, and `npm run test:long` runs it. */
export const LONG = { tags: ['full', 'long'] };
