/** `wants` and `refs`: clients of a running data build. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { queryOf } from '../../client/http.js';
import { EXIT } from '../../command/exit.js';
import { printable } from '../../command/logger.js';
import { print, Remote, type RemoteFlags, retryBriefly, warnOfMissing } from '../../command/remote.js';
import { columns, counted } from '../../command/text.js';
import type { RefView } from '../client/refs.js';
import type { RefState } from '../client/tree.js';
import type { WantView } from '../client/wants.js';
import { orderOf, type TermFlags } from './flags.js';
import { describeEnd, describeRef, describeTaints, describeTree, describeWants, type WantTree } from './view.js';

const POLL_MS = 500;

const pathOf = (id: string) => `/wants/${encodeURIComponent(id)}`;

export async function addWant(refs: string[], flags: RemoteFlags & TermFlags & { wait?: boolean }): Promise<void> {
  orderOf(refs, flags);
  const { id = randomUUID(), dataTime, ttl, sla } = flags;
  const remote = await Remote.open(flags);
  // The id makes this safe to repeat, and a repeat returns the want's current status. So it also serves to poll.
  const send = () => retryBriefly(() => remote.call<WantView>('POST', '/wants', { id, refs, dataTime, ttl, sla }));
  let want = await send();
  if (flags.wait && want.status === 'active') console.error(`Waiting. To see for what: petrimesh wants show ${id}`);
  for (; flags.wait && want.status === 'active'; want = await send()) await sleep(POLL_MS);
  print(flags, want, flags.wait ? describeEnd : () => id);
  if (flags.wait && want.status !== 'satisfied') process.exitCode = EXIT.failed;
}

export async function listWants(flags: RemoteFlags & { status?: string }): Promise<void> {
  const remote = await Remote.open(flags);
  const found = new Map<string, WantView>();
  const missing = new Set<string>();
  for (let next: string | null = ''; next !== null; ) {
    const query: string = queryOf({ limit: 1000, status: flags.status, cursor: next || undefined });
    const page = await remote.call<{ wants: WantView[]; next: string | null; missing: string[] }>(
      'GET',
      `/wants${query}`,
    );
    for (const want of page.wants) found.set(want.id, want);
    for (const name of page.missing) missing.add(name);
    next = page.next;
  }
  const wants = [...found.values()].sort((a, b) => a.madeAt.localeCompare(b.madeAt));
  print(flags, { wants, missing: [...missing] }, () => describeWants(wants));
  warnOfMissing(missing);
}

export async function showWant(id: string, flags: RemoteFlags): Promise<void> {
  print(flags, await (await Remote.open(flags)).call<WantTree>('GET', pathOf(id)), describeTree);
}

export async function cancelWant(id: string, flags: RemoteFlags): Promise<void> {
  print(flags, await (await Remote.open(flags)).call<WantView>('DELETE', pathOf(id)), describeEnd);
}

export async function publish(refs: string[], flags: RemoteFlags & { error?: string }): Promise<void> {
  const done = await (await Remote.open(flags)).call<{ refs: string[] }>('POST', '/publications', {
    refs,
    error: flags.error,
  });
  print(
    flags,
    done,
    () => `Published ${flags.error === undefined ? '' : 'the failure of '}${counted(done.refs.length, 'ref')}.`,
  );
}

export async function taint(
  refs: string[],
  flags: RemoteFlags & { cascade?: boolean; dryRun?: boolean },
): Promise<void> {
  const { cascade, dryRun } = flags;
  const done = await (await Remote.open(flags)).call<{ refs: string[]; ignored: string[] }>('POST', '/taints', {
    refs,
    cascade,
    dryRun,
  });
  print(flags, done, () => describeTaints(done, dryRun));
}

export async function listRefs(prefix: string | undefined, flags: RemoteFlags & { state?: string }): Promise<void> {
  const found = await (await Remote.open(flags)).call<{ refs: RefState[]; more: number }>(
    'GET',
    `/refs${queryOf({ prefix, state: flags.state })}`,
  );
  print(
    flags,
    found,
    ({ refs }) =>
      columns(
        ['Ref', 'State', 'Why'],
        [],
        refs.map(({ ref, state, why }) => [ref, state, why]),
      ) || 'There are no such refs.',
  );
  if (found.more > 0) console.error(`There are ${found.more} more. Give a longer prefix.`);
}

export async function showRef(ref: string, flags: RemoteFlags): Promise<void> {
  print(flags, await (await Remote.open(flags)).call<RefView>('GET', `/ref${queryOf({ name: ref })}`), describeRef);
}

export async function showOutput(run: string, flags: RemoteFlags): Promise<void> {
  const found = await (await Remote.open(flags)).call<{ output: string }>('GET', `/runs/${encodeURIComponent(run)}`);
  print(flags, found, ({ output }) => output.trimEnd().split(/\r?\n/).map(printable).join('\n'));
}
