/** Lines that are neither blank nor comments, as Biome formats them. Imports count, and loading a benchmark does not. */
import { readdirSync, readFileSync } from 'node:fs';

const ROOT = new URL('../../../', import.meta.url);

function linesOf(path) {
  const [code] = readFileSync(new URL(path, ROOT), 'utf8').split('// What follows loads');
  return code
    .replace(/^\s*\/\*[\s\S]*?\*\//gm, '')
    .split('\n')
    .filter((line) => !/^\s*(\/\/|$)/.test(line)).length;
}

const trial = (paths) => async () => ({ lines: paths.reduce((sum, path) => sum + linesOf(path), 0) });
const scheduler = (file) => trial([`test/bench/schedulers/${file}`]);
const crawler = (...names) => trial(names.map((name) => `services/scraper/net/${name}.ts`));
const sourcesIn = (folder) =>
  readdirSync(new URL(folder, ROOT), { recursive: true }).flatMap((path) =>
    path.endsWith('.ts') ? folder + path : [],
  );

export const trials = {
  'scheduler: net': scheduler('net.ts'),
  'scheduler: PostgreSQL': scheduler('postgres.js'),
  'scheduler: BullMQ': scheduler('bullmq.js'),
  'scheduler: libpetri': scheduler('libpetri.js'),
  'scheduler: hand-written': scheduler('hand-written.js'),
  'crawler: frontier and duplicates': crawler('frontier'),
  'crawler: rate limiting': crawler('pacing'),
  'crawler: proxies': crawler('proxy-pool'),
  'crawler: leases and retries': crawler('gate'),
  'crawler: the rest of the loop': crawler('net', 'places', 'colours', 'tokens', 'robots', 'pages', 'redirects'),
  'what runs a net': trial(
    ['net', 'engine', 'partition', 'runtime', 'backends'].flatMap((name) => sourcesIn(`libs/${name}/`)),
  ),
};
export const rounds = 1;
