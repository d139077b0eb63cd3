/** `marking`, `why`, `pause`, `resume`, `incidents` and `firings`. */
import type { FormatView } from '../../../../libs/admin/client/format.js';
import type { MarkingSummary } from '../../../../libs/admin/client/marking-view.js';
import type { NetClient, Paused } from '../../../../libs/admin/client/net-client.js';
import type { Why } from '../../../../libs/admin/client/why.js';
import { queryOf, segment } from '../../../client/http.js';
import { printable } from '../../../command/logger.js';
import { print, Remote, type RemoteFlags, warnOfMissing } from '../../../command/remote.js';
import { brief, columns, counted, countTable, figure, list, sections } from '../../../command/text.js';

interface Flags extends RemoteFlags {
  readonly key?: string;
  readonly tokenId?: string;
  readonly transition?: string;
  readonly partition?: string;
  readonly limit?: number;
  readonly discard?: readonly string[];
}

type AnswerOf<Name extends 'partitionMarking' | 'incidents' | 'firings' | 'pauses'> = Awaited<
  ReturnType<NetClient[Name]>
>;

export async function marking(flags: Flags): Promise<void> {
  const remote = await Remote.open(flags);
  if (flags.partition !== undefined) {
    const found = await remote.call<AnswerOf<'partitionMarking'>>(
      'GET',
      `/partitions/${segment(flags.partition)}/marking`,
    );
    const states = ['available', 'delayed', 'locked', 'lent', 'archived'] as const;
    const rows = Object.entries(found.places).map(([name, counts]) => [
      name,
      ...states.map((state) => figure(counts[state])),
    ]);
    return print(flags, found, () => columns(['Place'], states, rows));
  }
  const found = await remote.call<MarkingSummary>('GET', '/marking');
  const { status, running, inTransit, incidents, moving, places, missing } = found;
  const pauses =
    flags.json || missing.length > 0
      ? []
      : (await remote.call<{ pauses: AnswerOf<'pauses'> }>('GET', '/pauses')).pauses;
  const ofSql = found.sqlPuts
    ? ` From SQL: ${counted(found.sqlPuts.waiting, 'put')} waiting, ${counted(found.sqlPuts.rejected, 'token')} rejected.`
    : '';
  const head = `Net '${remote.net}' is ${status}: ${counted(running, 'running firing')}, ${counted(inTransit, 'token')} in transit, ${counted(incidents, 'incident')}${moving ? ', keys moving' : ''}.${ofSql}`;
  print(flags, found, () =>
    sections(printable(head), countTable('Tokens', places), list('Paused', pauses.map(nameOf))),
  );
  warnOfMissing(missing);
}

function nameOf({ transition, key }: { transition?: string | null | undefined; key?: unknown }): string {
  const parts = [
    transition != null && `transition '${transition}'`,
    key != null && `key ${JSON.stringify(key)}`,
  ].filter(Boolean);
  return parts.join(' for ') || 'the whole net';
}

export async function why(transition: string, flags: Flags): Promise<void> {
  const found = await (await Remote.open(flags)).call<Why>(
    'GET',
    `/why${queryOf({ transition, key: flags.key, token: flags.tokenId })}`,
  );
  const reasons = found.reasons.flatMap(({ text, holders = [] }) => [
    text,
    ...holders.map(
      ({ is, id, transition, partition }) =>
        `  Held by ${is} ${id}${transition ? ` of '${transition}'` : ''}, in partition '${partition}'`,
    ),
  ]);
  const subject = `On partition '${found.partition}', ${nameOf(found)}`;
  print(flags, found, ({ enabled, binding, wakesAt, complete }) =>
    sections(
      enabled
        ? printable(`${subject} can fire, and waits only for its turn.`)
        : list(printable(`${subject} cannot fire:`), reasons),
      list(
        'It gets that far with',
        Object.entries(binding).map(([arc, value]) => `${arc}: ${brief(value)}`),
      ),
      wakesAt && `A delay ends at ${wakesAt}.`,
      complete ? '' : 'Not every token was tried. Name a key to narrow it.',
    ),
  );
}

export async function pause(flags: Flags, paused: boolean): Promise<void> {
  const { transition, key } = flags;
  const remote = await Remote.open(flags);
  const done = await remote.call<Paused>(paused ? 'PUT' : 'DELETE', `/pauses${queryOf({ transition, key })}`);
  const { pauses } = await remote.call<{ pauses: AnswerOf<'pauses'> }>('GET', '/pauses');
  const subject = nameOf({ transition, key: done.key });
  const unchanged = paused
    ? `It was paused already: ${subject}.`
    : `Nothing was lifted: there is no pause of just ${subject}.`;
  print(flags, done, () =>
    sections(
      done.changed === false ? printable(unchanged) : null,
      list('Paused now:', pauses.map(nameOf)) || 'Nothing is paused now.',
    ),
  );
}

export async function incidents(flags: Flags): Promise<void> {
  const found = await (await Remote.open(flags)).call<AnswerOf<'incidents'>>(
    'GET',
    `/incidents${queryOf({ limit: flags.limit })}`,
  );
  const each = found.incidents.map(({ id, partition, transition, at, message, tokens }) =>
    list(
      printable(`${id}, ${transition ? `in '${transition}' ` : ''}on '${partition}' at ${new Date(at).toISOString()}`),
      [message, ...tokens.map((token) => `${token.id} in '${token.place}': ${brief(token.value)}`)],
    ),
  );
  print(flags, found, () => sections(...each) || 'There are no incidents.');
  warnOfMissing(found.missing);
}

export async function release(id: string, flags: Flags): Promise<void> {
  const done = await (await Remote.open(flags)).call('POST', `/incidents/${segment(id)}/release`, {
    discard: flags.discard,
  });
  print(flags, done, () => 'Released. If its cause remains, it comes back under a new id.');
}

export async function firings(flags: Flags): Promise<void> {
  const { limit, transition } = flags;
  const found = await (await Remote.open(flags)).call<AnswerOf<'firings'>>(
    'GET',
    `/firings${queryOf({ limit, transition })}`,
  );
  const rows = found.firings.map(({ id, transition, partition, key, startedAt, stopping, waiting, attempt }) => [
    ...[
      id,
      transition + (stopping ? ' (told to stop)' : attempt ? ` (${waiting ? 'waits for ' : ''}try ${attempt})` : ''),
      partition,
      brief(key),
    ],
    ((Date.now() - (startedAt ?? Date.now())) / 1000).toFixed(1),
  ]);
  print(
    flags,
    found,
    () => columns(['Firing', 'Transition', 'Partition', 'Key'], ['Seconds'], rows) || 'No effect is running.',
  );
  warnOfMissing(found.missing);
}

export async function cancel(id: string, flags: Flags): Promise<void> {
  print(flags, await (await Remote.open(flags)).call('DELETE', `/firings/${segment(id)}`), () => 'Cancelled.');
}

export async function format(flags: Flags, method: 'GET' | 'PUT'): Promise<void> {
  const remote = await Remote.open(flags);
  const found = await remote.call<FormatView>(method, '/format');
  const advice =
    found.format < found.latest
      ? `The latest is ${found.latest}. Once every worker, standby and gateway has been upgraded: petrimesh format raise`
      : 'That is the latest.';
  const rows = found.partitions.map(({ name, reads }) => [name, reads === null ? 'down' : String(reads)]);
  print(flags, found, () =>
    sections(
      printable(`Net '${remote.net}' is stored in format ${found.format}. ${advice}`),
      columns(['Partition'], ['Its worker reads'], rows),
    ),
  );
}
