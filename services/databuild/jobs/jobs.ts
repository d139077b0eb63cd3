/** Which job builds a ref. */

export interface Job {
  readonly name: string;
  readonly match: RegExp;
  readonly command: readonly string[];
  /** Runs at once, in the whole cluster. */
  readonly concurrency: number;
  readonly batch?: { readonly max: number; readonly wait: number } | undefined;
  readonly retries: number;
  /** Before the first retry. It doubles with each. */
  readonly backoff: number;
  readonly timeout: number;
}

export const EXTERNAL = 'external';

export class Jobs {
  constructor(
    readonly all: readonly Job[],
    private readonly external: readonly RegExp[],
    /** Where commands run. */
    readonly folder: string,
  ) {}

  named(name: string): Job | undefined {
    return this.all.find((job) => job.name === name);
  }

  /**
   * The one job that builds the ref, or EXTERNAL if it is published from outside. A refusal if it matches nothing, or
   * several.
   */
  sourceOf(ref: string): Job | typeof EXTERNAL | { readonly refusal: string } {
    const jobs = this.all.filter(({ match }) => match.test(ref));
    const external = this.external.some((pattern) => pattern.test(ref));
    if (jobs.length + Number(external) === 1) return jobs[0] ?? EXTERNAL;
    const names = (some: readonly Job[]) => some.map(({ name }) => `'${name}'`).join(', ');
    if (jobs.length === 0)
      return {
        refusal: `'${ref}' matches none of the jobs ${names(this.all)}, and is not external. Correct the ref or the jobs file`,
      };
    const both = `${jobs.length > 1 ? 'the jobs' : 'the job'} ${names(jobs)}${external ? ' and is external' : ''}`;
    return { refusal: `'${ref}' matches ${both}. Narrow the patterns, so that one alone does` };
  }

  refusalOf(ref: string): string | undefined {
    const source = this.sourceOf(ref);
    return source !== EXTERNAL && 'refusal' in source ? source.refusal : undefined;
  }
}
