/** Reads a jobs file, JSON or YAML. Every refusal names the line and the field. */
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, dirname, resolve } from 'node:path';
import { PetrimeshError } from 'petrimesh';
import { isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { readText } from '../../../libs/files/text.js';
import { Span } from '../net/colours.js';
import { Jobs } from './jobs.js';

type Path = readonly PropertyKey[];

const whole = (least: number, most: number) => {
  const error = `Give a whole number from ${least} to ${most}`;
  const fits = (text: string) => /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most;
  return z.string({ error }).refine(fits, error).transform(Number);
};
const pattern = z.string({ error: 'Give a regular expression, as text' }).transform((text, context) => {
  try {
    if (text === '') throw new Error('It is empty');
    return new RegExp(text);
  } catch (error) {
    context.addIssue(`${(error as Error).message}. Correct the pattern`);
    return z.NEVER;
  }
});
const fields = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, { error: `The fields here are: ${Object.keys(shape).join(', ')}` });

const NAME = "Give 1 to 64 letters, digits, '_', '.' or '-'";
const COMMAND = 'Give the program and its arguments as a list, such as ["node", "daily.js"]. No shell runs it';
const JobEntry = fields({
  name: z.string({ error: NAME }).regex(/^[\p{L}\p{M}\d_.-]{1,64}$/u, NAME),
  match: pattern,
  command: z.array(z.string({ error: COMMAND }).regex(/^[^\0]*$/, COMMAND), { error: COMMAND }).min(1, COMMAND),
  concurrency: whole(1, 10_000).default(4),
  batch: fields({ max: whole(1, 1000), wait: Span.default(1000) }).optional(),
  retries: whole(0, 100).default(0),
  backoff: Span.default(1000),
  timeout: Span.refine((ms) => ms > 0, 'Give more than 0').default(86_400_000),
});
const JobsFile = fields({
  jobs: z.array(JobEntry, { error: 'Give a list of jobs' }).min(1, 'Give a job').max(1000, 'Give at most 1000 jobs'),
  external: z.array(pattern, { error: 'Give a list of patterns' }).default([]),
});

/** `checkPrograms` is for a process that will run them. */
export function readJobs(file: string): { jobs: Jobs; checkPrograms(): void } {
  const { data, refuse } = parse(file);
  const { data: read, error } = JobsFile.safeParse(data, { reportInput: true });
  if (!read) {
    // A misspelt field also leaves one missing, and is the better clue.
    const unknown = error.issues.find((issue) => issue.code === 'unrecognized_keys');
    if (unknown) return refuse([...unknown.path, unknown.keys[0] as string], `is an unknown field. ${unknown.message}`);
    const { path, input, message } = error.issues[0] as z.core.$ZodIssue;
    return refuse(path, `is ${input === undefined ? 'missing' : 'wrong'}. ${message}`);
  }
  const twice = read.jobs.findIndex((job, i) => read.jobs.findIndex(({ name }) => name === job.name) < i);
  if (twice >= 0) refuse(['jobs', twice, 'name'], "is another job's too. Give each its own");
  const folder = dirname(resolve(file));
  return {
    jobs: new Jobs(read.jobs, read.external, folder),
    checkPrograms() {
      for (const [i, { command }] of read.jobs.entries()) {
        if (canRun(command[0] as string, folder)) continue;
        const beside = statSync(resolve(folder, command[0] as string), { throwIfNoEntry: false })?.isFile();
        const remedy = !beside
          ? 'Install it, or give its path, and each argument as an item of its own'
          : canRun(`./${command[0]}`, folder)
            ? `Write ./${command[0]}`
            : 'Make it executable with chmod +x, and give its path with ./';
        refuse(['jobs', i, 'command'], `names '${command[0]}', which is no program that can be run here. ${remedy}`);
      }
    },
  };
}

function parse(file: string): { data: unknown; refuse(path: Path, problem: string): never } {
  const lineCounter = new LineCounter();
  const refuseAt = (offset: number, problem: string): never => {
    throw new PetrimeshError('input', `${file}, line ${lineCounter.linePos(offset).line}: ${problem}.`);
  };
  try {
    const text = readText(file);
    // Every value stays text, so that an argument such as 1.10 or no reaches its command as it was written.
    const document = parseDocument(text, { schema: 'failsafe', merge: true, lineCounter, prettyErrors: false });
    const [flaw] = [...document.errors, ...document.warnings];
    // Text that was copied from a web page or a chat has these, and the parser's own message does not name them.
    const pasted = flaw && /^```|(?<=:)\u00a0|^ *\u00a0/m.exec(text);
    if (pasted)
      refuseAt(
        pasted.index,
        pasted[0] === '```' ? 'this is a Markdown fence. Remove it' : 'it has a no-break space. Type a plain one',
      );
    if (flaw) refuseAt(flaw.pos[0], `${flaw.message.replace(/; please use.*/, '')}. Correct the JSON or YAML`);
    visit(document, {
      Scalar(_, { type, value, range }) {
        if (type === 'PLAIN' && (value === 'null' || value === '~'))
          refuseAt(
            range?.[0] ?? 0,
            `${value} is no value here. Give one, leave the field out, or for that text use quotes`,
          );
      },
    });
    const offsetOf = (path: Path): number => {
      const parent = document.getIn(path.slice(0, -1), true);
      const pair = isMap(parent) && parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1));
      const node = pair ? pair.key : document.getIn(path, true);
      return (isNode(node) ? node.range?.[0] : undefined) ?? (path.length > 0 ? offsetOf(path.slice(0, -1)) : 0);
    };
    return {
      data: document.toJS() ?? undefined,
      refuse: (path, problem) => refuseAt(offsetOf(path), `${z.core.toDotPath(path) || 'the content'} ${problem}`),
    };
  } catch (error) {
    if (error instanceof PetrimeshError) throw error;
    throw new PetrimeshError('input', `Cannot read the jobs file ${file}: ${(error as Error).message}. Correct it.`);
  }
}

function canRun(program: string, folder: string): boolean {
  const folders = program.includes('/') ? [''] : (process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  return folders.some((each) => {
    try {
      const path = resolve(folder, each, program);
      accessSync(path, constants.X_OK);
      return statSync(path).isFile();
    } catch {
      return false;
    }
  });
}
