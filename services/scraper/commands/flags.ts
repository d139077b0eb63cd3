import { Option } from 'commander';
import { duration, repeatable, repeated, size, wholeNumber } from '../../command/flags.js';

const option = (spelling: string, description: string, parse?: (text: string) => unknown) =>
  parse ? new Option(spelling, description).argParser(parse) : new Option(spelling, description);
const group = (heading: string, ...options: Option[]) => options.map((each) => each.helpGroup(`${heading}:`));

/** The crawl's flags that say what is made of a page, and where it is written. */
export function extractFlags(): Option[] {
  const isShared = (each: Option) =>
    /^(Output|Extract)/.test(each.helpGroupHeading ?? '')
      ? !['out', 'format', 'failures'].includes(each.name())
      : ['max-bytes', 'timeout'].includes(each.name());
  return [
    ...crawlFlags().filter(isShared),
    ...group(
      'Output',
      option('--out <file>', 'a .jsonl, .json or .csv file; - for stdout').default('-'),
      option('--format <format>', "if not by the file's ending").choices(['jsonl', 'json', 'csv']),
    ),
  ];
}

export function crawlFlags(): Option[] {
  return [
    ...group(
      'Scope',
      option('--seeds <file>', 'more seeds: one a line, or a CSV with a url column'),
      repeatable('--include <pattern>', 'follow only links that match a regular expression'),
      repeatable('--exclude <pattern>', 'follow no link that matches'),
      option('--max-pages <n>', 'take on no more URLs than this', wholeNumber(1)),
      option('--max-depth <n>', 'follow links no further than this from a seed (default: 1000)', wholeNumber(0)),
      option('--max-bytes <size>', 'the largest page (default and most: 8MiB)', size),
      option('--max-time <duration>', 'stop after this long; the crawl can be resumed', duration),
      option('--no-sitemaps', 'leave out the sitemaps that robots.txt lists'),
      option('--no-cut-traps', 'follow links that look endless, and keep their session ids'),
      option('--canonical', "follow rel=canonical, and note the pages that are another's duplicate"),
      option('--drop-tracking', 'drop well-known tracking parameters, such as utm_source, from links'),
      repeatable('--drop-param <name>', 'drop this parameter from links; it may end in *'),
      option('--allow-private', 'also crawl loopback and private addresses'),
    ),
    ...group(
      'Scheduling',
      option('--delay <duration>', 'the gap between requests to one domain (default: 1s)', duration),
      option('--concurrency <n>', 'requests at once to one domain, each with that gap (default: 1)', wholeNumber(1)),
      option('--adaptive', "lengthen a domain's gap while it is slow or fails"),
      option('--max-rate <n>', 'the most requests in a second, to all domains together', wholeNumber(1)),
      repeatable('--domain <host=delay[,n]>', "one domain's own delay and concurrency"),
      repeatable('--priority <pattern=n>', 'URLs that match go before those of a lower priority'),
      option('--attempts <n>', 'tries for each URL (default: 4)', wholeNumber(1, 20)),
      option('--backoff <duration>', 'the wait before a first retry, which doubles (default: 1s)', duration),
      option('--recrawl <duration>', 'a page is due again after this long', duration),
      option('--retry-failed', 'fetch again the URLs that have failed in --data'),
      option('--robots-ttl <duration>', 'for how long a robots.txt holds (default and most: 1d)', duration),
    ),
    ...group(
      'Fetching',
      option('--timeout <duration>', 'for each request (default: 30s)', duration),
      option('--user-agent <text>', "its first word is the crawler's name in robots.txt (default: petrimesh/VERSION)"),
      repeated('--header <name: value>', "sent to the seeds' sites (repeatable)"),
      option('--no-cookies', 'neither keep nor send the cookies that sites set'),
      option('--proxies <file>', 'HTTP or SOCKS proxies, one a line; each carries one request at a time'),
      option('--no-proxies', 'go on without the proxies that the crawl in --data has used'),
      option('--proxy-delay <duration>', "each proxy's rest after a request", duration),
    ),
    ...group(
      'Output',
      option('--out <file>', 'a .jsonl, .json, .csv, .warc or .warc.gz file; - for stdout').default('crawl.jsonl'),
      option('--format <format>', "if not by the file's ending").choices(['jsonl', 'json', 'csv', 'warc', 'warc.gz']),
      option('--failures <file>', 'the failed URLs alone, with their reasons'),
      repeatable('--field <name=selector>', "an element's text, selector@attribute, or name[]= for all matches"),
      option('--item <selector>', 'each element that matches is an item, within which the fields are read'),
      option('--extractor <file>', 'a module whose default export makes data of a page, and whose `schema` checks it'),
    ),
  ];
}
