/** The options of a test that `npm test` leaves to `npm run test:full`. A whole file says `@module-tag full` instead. */
export const FULL = { tags: ['full'] };
