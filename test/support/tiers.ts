/** The options of a test that `npm test` leaves to `npm run test:full`. A whole file says `@module-tag full` instead. */
export const FULL = { tags: ['full'] };

/** For a test that `.ci/run` has no time for, and that `npm run test:long` runs. A whole file adds `@module-tag long`. */
export const LONG = { tags: ['full', 'long'] };
