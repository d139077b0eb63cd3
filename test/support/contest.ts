/** Models of the Model Checking Contest (mcc.lip6.fr) with its answers. They are not part of this project. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './command.js';

const FOLDER = process.env.MCC_MODELS ?? join(ROOT, '../shared/verify/mcc');
/** Models of over a billion states, with the columns `model` and `deadlock`. */
const LARGE = join(FOLDER, '../large');

export const modelFile = (instance) => join(FOLDER, `${instance}.pnml`);

export const contestModels = () => rowsIn(FOLDER);

export const largeModels = () => rowsIn(LARGE).map((row) => ({ ...row, file: join(LARGE, `${row.model}.pnml`) }));

/** None if the folder is not there. */
function rowsIn(folder) {
  const answers = join(folder, 'expected.tsv');
  if (!existsSync(answers)) return [];
  const [names, ...rows] = readFileSync(answers, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split('\t'));
  return rows.map((row) => Object.fromEntries(row.map((text, i) => [names[i], i > 0 ? JSON.parse(text) : text])));
}

export function answersIn({ states, edges, bounds, deadlock, live, deadTransitions }) {
  return {
    ...{ states, edges, max_in_place: bounds.alike, max_per_marking: bounds.total, deadlock, live },
    quasi_live: deadTransitions.length === 0,
    one_safe: Object.values(bounds.places).every((most) => most <= 1),
  };
}
