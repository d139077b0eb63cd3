import { expect } from 'vitest';

// toMatchObject would take a regular expression for an object with no fields, which anything matches.
expect.addEqualityTesters([
  (actual, expected) =>
    expected instanceof RegExp && !(actual instanceof RegExp)
      ? typeof actual === 'string' && expected.test(actual)
      : undefined,
]);
