import { readFileSync } from 'node:fs';
import { verifyPnml } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { answersIn, contestModels, modelFile } from '../support/contest.js';

const MAX_STATES = import.meta.env.MODE === 'soak' ? Infinity : 100_000;
const models = contestModels().filter(({ states }) => states <= MAX_STATES);

describe.runIf(models.length > 0)('the Model Checking Contest', () => {
  test.each(models)('$instance', { timeout: 600_000 }, async ({ instance, ...answers }) => {
    expect(answersIn(await verifyPnml(readFileSync(modelFile(instance))))).toEqual(answers);
  });
});
