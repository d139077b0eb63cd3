/** `extract`: writes what a crawl would write, from the answers stored in WARC files. It makes no request. */
import { PetrimeshError } from '../../../libs/net/errors.js';
import { EXIT, stopSignal } from '../../command/exit.js';
import { newLogger } from '../../command/logger.js';
import { writeOutput } from '../../command/output.js';
import { Extractor } from '../reading/extractor.js';
import { checkOutputs, formatOf, textFor } from './formats.js';
import { type CrawlFlags, settingsOf } from './settings.js';
import { Tally } from './summary.js';
import { pagesIn } from './warc-pages.js';

export async function extract(files: readonly string[], flags: CrawlFlags): Promise<void> {
  const { out, json } = flags;
  const signal = stopSignal();
  const format = formatOf(out, flags.format);
  if (format.startsWith('warc'))
    throw new PetrimeshError('input', 'WARC holds no extracted data. Write .jsonl, .json or .csv.');
  await checkOutputs(flags, files);
  const settings = settingsOf(flags, false, newLogger(flags, true));
  const extractor = new Extractor(settings);
  await extractor.load();
  const tally = new Tally();
  async function* extracted() {
    for (const file of files) {
      for await (const page of pagesIn(file, settings, extractor)) {
        signal.throwIfAborted();
        tally.add(page, '');
        yield page;
      }
    }
    if (tally.pages === 0)
      throw new PetrimeshError('input', `There is no HTTP response in ${files.join(', ')}. Name another archive.`);
  }
  await writeOutput(out, textFor(out, format, extracted(), settings)).catch((error) => {
    throw signal.aborted ? signal.reason : error;
  });
  const { pages, failed, statuses, hosts } = tally;
  const print = out === '-' ? console.error : console.log;
  if (failed === pages) process.exitCode = EXIT.failed;
  if (json) return print(JSON.stringify({ pages, failed, statuses, domains: hosts.size, out }));
  print(`Read ${pages} URLs of ${hosts.size} domain(s), ${failed} of them failed.`);
  for (const part of tally.describe()) print(part);
  if (out !== '-') print(`The pages are in ${out}`);
}
