/** `petrimesh/databuild`, and the net that `databuild` names on the command line. */
import { configurable, type Net } from 'petrimesh';
import { pino } from 'pino';
import { z } from 'zod';
import { readJobs } from './jobs/jobs-file.js';
import { databuildParts } from './net/net.js';

const Settings = z.strictObject({
  jobs: z.string(),
  offer: z.boolean().default(false),
  quiet: z.boolean().default(false),
});

/**
 * The net for a jobs file. With `offer`, each external ref that is wanted is put to its output `needed`. Unless it is
 * `quiet`, each run that fails is logged to stderr.
 */
export function databuild(settings: z.input<typeof Settings>): Net {
  const { jobs, checkPrograms } = readJobs(settings.jobs);
  const quiet = settings.quiet || process.env.PETRIMESH_LOG_LEVEL === 'error';
  const log = quiet ? undefined : pino(pino.destination({ fd: 2, sync: true }));
  return databuildParts(jobs, { offer: settings.offer, checkPrograms, log }).net;
}

export default configurable(Settings, databuild);
export { diamond } from './net/scenario.js';
