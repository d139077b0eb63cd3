import { readFileSync } from 'node:fs';
import { verifyPnml } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { PnmlSpace } from '../../libs/verify/pnml/pnml-space.js';
import { readPnml } from '../../libs/verify/pnml/read.js';
import { replayIn } from '../../libs/verify/replay.js';
import { answersIn, contestModels, largeModels, modelFile } from '../support/contest.js';

const MAX_STATES = import.meta.env.MODE === 'soak' ? Infinity : 100_000;
const models = contestModels().filter(({ states }) => states <= MAX_STATES);

describe.runIf(models.length > 0)('the Model Checking Contest', () => {
  test.each(models)('$instance', { timeout: 600_000 }, async ({ instance, ...answers }) => {
    expect(answersIn(await verifyPnml(readFileSync(modelFile(instance))))).toEqual(answers);
  });
});

const reducible = [
  ...models.map((model) => ({ ...model, model: model.instance, file: modelFile(model.instance) })),
  ...largeModels(),
];

describe.runIf(reducible.length > 0)('the Model Checking Contest, reduced', () => {
  test.each(reducible)('$model', async ({ file, deadlock }) => {
    const source = readFileSync(file);
    const report = await verifyPnml(source, { reduce: true });
    expect(report).toMatchObject({ complete: true, deadlock, passed: !deadlock });
    const replays = report.violations.map((violation) => replayIn(new PnmlSpace(readPnml(source)), violation).recurs);
    expect(replays).toEqual(deadlock ? [true] : []);
  });
});
