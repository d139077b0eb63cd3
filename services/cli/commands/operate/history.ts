/** `history`. */
import type { HistoryEntry, HistoryPage, HistoryToken } from '../../../../libs/admin/history/history.js';
import { quoted } from '../../../../libs/net/checks.js';
import { queryOf } from '../../../client/http.js';
import { printable } from '../../../command/logger.js';
import { print, Remote, type RemoteFlags } from '../../../command/remote.js';
import { brief, sections } from '../../../command/text.js';

const MAX_TOKENS_SHOWN = 10;

interface Flags extends RemoteFlags {
  readonly key?: string;
  readonly where?: string[];
  readonly value?: string;
  readonly firing?: string;
  readonly causedBy?: string;
  readonly limit?: number;
  readonly cursor?: string;
}

export async function history(flags: Flags): Promise<void> {
  const { key, where, value, firing, causedBy, limit } = flags;
  const remote = await Remote.open(flags);
  const pageAt = (cursor: string | undefined) =>
    remote.call<HistoryPage>(
      'GET',
      `/history${queryOf({ key, where, value, firing, causedBy, limit, cursor, all: 'true' })}`,
    );
  let page = await pageAt(flags.cursor);
  while (page.entries.length === 0 && page.next) page = await pageAt(page.next);
  const { entries, next, missing, notKept } = page;
  const asked = [key, value, ...(where ?? []).map((each) => each.slice(each.indexOf('=') + 1))];
  const none = notKept.length > 0 ? 'Nothing has been kept.' : 'The history has no such entry.';
  print(
    flags,
    page,
    () =>
      sections(...entries.map((entry) => describe(entry, asked)), next && `There are more: add --cursor ${next}`) ||
      none,
  );
  if (notKept.length > 0)
    console.error(
      `Partitions ${quoted(notKept)} keep no history. Run them with --history 7d, in the latest stored format.`,
    );
  if (missing.length > 0)
    console.error(`Partitions ${quoted(missing)} do not answer, so their last moments may be missing.`);
}

/** The tokens that have one of the `asked` values come first. */
function describe(entry: HistoryEntry, asked: readonly (string | undefined)[]): string {
  const isAsked = ({ value }: HistoryToken) =>
    Object.values(value).some((item) => asked.includes(String(item)) || asked.includes(JSON.stringify(item)));
  const { firing, partition, at, startedAt, tries = 1, error, incident, taken, put, trace } = entry;
  const lineOf = (verb: string) => (token: HistoryToken & { madeBy?: string | null }) =>
    `${verb} ${token.place} ${brief(token.value)}${token.cut ? ' (cut)' : ''}${token.madeBy ? `, made by ${token.madeBy}` : ''}`;
  const lines = (verb: string, tokens: readonly HistoryToken[]) => [
    ...(tokens.length > MAX_TOKENS_SHOWN ? tokens.toSorted((a, b) => Number(isAsked(b)) - Number(isAsked(a))) : tokens)
      .slice(0, MAX_TOKENS_SHOWN)
      .map(lineOf(verb)),
    ...(tokens.length > MAX_TOKENS_SHOWN ? [`${verb} ${tokens.length - MAX_TOKENS_SHOWN} more`] : []),
  ];
  const details = [
    startedAt !== undefined && `took ${at - startedAt} ms${tries > 1 ? `, by try ${tries}` : ''}`,
    error && `the effect failed (${error.kind}): ${error.message}`,
    incident && `incident: ${incident}`,
    ...lines(entry.is === 'firing' && !incident ? 'from' : 'with', taken),
    ...lines('to  ', put),
    trace && `trace ${trace}`,
  ].filter((line) => typeof line === 'string');
  const head = `${new Date(at).toISOString()}  ${titleOf(entry)}  (${firing}, in ${partition})`;
  return [head, ...details.map((line) => `  ${line}`)].map(printable).join('\n');
}

function titleOf({ is, transition, outcome, action, by, key, tries }: HistoryEntry): string {
  const who = by ? `, by ${by}` : '';
  if (is === 'put') return `Put from outside${who}`;
  if (is === 'try') return `${transition}: try ${tries} failed`;
  if (is === 'firing') return `${transition}${outcome ? `: ${outcome}` : ''}`;
  return `${[action, transition, key !== undefined && `key ${JSON.stringify(key)}`].filter(Boolean).join(' ')}${who}`;
}
