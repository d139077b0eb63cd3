/** What a ref may look like, and ranges of them. */
import { PetrimeshError } from 'petrimesh';

/** A batch's refs must fit on one command line. */
const MAX_REF_BYTES = 512;
/** In one want or one miss. */
export const MAX_REFS = 10_000;

const DAY_MS = 86_400_000;
const RANGE = /(?<!\d)(\d{4}-\d\d-\d\d)\.\.(\d{4}-\d\d-\d\d)(?!\d)/;

/** Jobs get refs as arguments and tend to use them as paths, so what could pass for an option or leave a folder is refused. */
export function flawOf(ref: string): string | undefined {
  const named = `The ref ${JSON.stringify(ref.slice(0, 100).toWellFormed())}`;
  if (ref === '' || Buffer.byteLength(ref) > MAX_REF_BYTES) return `${named} must have 1 to ${MAX_REF_BYTES} bytes`;
  if (/[\p{Cc}\p{Cs}]|^\s|\s$/u.test(ref)) return `${named} may hold no control character, and no space at either end`;
  if (/^[-/]|(^|\/)\.\.(\/|$)/.test(ref)) return `${named} may not begin with - or /, or have .. as a part`;
  if (/\d\.\.|\.\.\d/.test(ref)) return `${named} is no range. Write one of days, as daily/2026-01-01..2026-01-31`;
  return undefined;
}

/** Each ref once, with a ref for each day of a range. */
export function expand(texts: readonly string[]): string[] {
  const refs = new Set<string>();
  for (const text of texts) {
    for (const ref of daysOf(text)) {
      const flaw = flawOf(ref);
      if (flaw) throw new PetrimeshError('input', `${flaw}.`);
      if (refs.add(ref).size > MAX_REFS)
        throw new PetrimeshError('input', `There are more than ${MAX_REFS} refs. Split them.`);
    }
  }
  return [...refs];
}

function* daysOf(text: string): Generator<string> {
  const [range, first = '', last = ''] = RANGE.exec(text) ?? [];
  if (range === undefined) return yield text;
  const dayAt = (time: number) => new Date(time || 0).toISOString().slice(0, 10);
  const unknown = [first, last].find((day) => dayAt(Date.parse(day)) !== day);
  if (unknown) throw new PetrimeshError('input', `There is no day ${unknown}. Correct the range ${range}.`);
  if (first > last) throw new PetrimeshError('input', `The range ${range} ends before it begins. Turn it round.`);
  for (let time = Date.parse(first); time <= Date.parse(last); time += DAY_MS) yield text.replace(range, dayAt(time));
}
