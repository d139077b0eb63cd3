/** The net's inputs. Their colours know the jobs, so a put of a ref that no job could build is refused. */
import { place } from 'petrimesh';
import { z } from 'zod';
import { EXTERNAL, type Jobs } from '../jobs/jobs.js';
import { flawOf, MAX_REFS } from '../jobs/refs.js';
import { Terms } from './colours.js';

export const INPUTS = {
  requests: 'want_requests',
  cancellations: 'cancellations',
  publications: 'publications',
  taints: 'taints',
};
const CAPACITY = 100_000;

export const WANT_ID = z.string().regex(/^[\w.:-]{1,128}$/, "An id has 1 to 128 letters, digits, '_', '.', ':' or '-'");

export type Inputs = ReturnType<typeof inputsFor>;

export function inputsFor(jobs: Jobs) {
  const refThat = (refusalOf: (ref: string) => string | undefined) =>
    z.string().superRefine((ref, context) => {
      const refusal = flawOf(ref) ?? refusalOf(ref);
      if (refusal) context.addIssue(refusal);
    });
  const known = refThat((ref) => jobs.refusalOf(ref));
  const external = refThat((ref) =>
    jobs.sourceOf(ref) === EXTERNAL
      ? undefined
      : `'${ref}' is not external, so it cannot be published. Want it instead`,
  );
  const Request = z.strictObject({ id: WANT_ID, refs: z.array(known).min(1).max(MAX_REFS), ...Terms.partial().shape });
  const Publication = z.strictObject({ ref: external, error: z.string().max(1000).optional() });
  // What a cascade has reached comes with `inputs`, and may be of a job that has gone since.
  const Taint = z
    .strictObject({ ref: refThat(() => undefined), inputs: z.array(z.string()).max(MAX_REFS).optional() })
    .superRefine(({ ref, inputs }, context) => {
      const refusal = inputs ? undefined : jobs.refusalOf(ref);
      if (refusal) context.addIssue(refusal);
    });
  return {
    requests: place(INPUTS.requests, Request, { key: 'id', capacity: CAPACITY }),
    cancellations: place(INPUTS.cancellations, z.strictObject({ id: WANT_ID }), { key: 'id', capacity: CAPACITY }),
    publications: place(INPUTS.publications, Publication, { key: 'ref', capacity: CAPACITY }),
    taints: place(INPUTS.taints, Taint, { key: 'ref', capacity: CAPACITY }),
  };
}
