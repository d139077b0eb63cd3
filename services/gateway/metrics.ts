/** Every net's metrics in Prometheus's text format. They are asked of the workers at each scrape, so any gateway gives the same. */

import { takeCensus } from '../../libs/admin/client/census.js';
import { countsOf, placesShown } from '../../libs/admin/client/marking-view.js';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { withStandbys } from '../../libs/admin/client/partitions.js';
import { isPetrimeshError } from '../../libs/net/errors.js';
import { fullness } from '../../libs/partition/requests/part-use.js';
import { BOUNDS_MS, type Histogram } from '../../libs/partition/state/histogram.js';
import type { Backend } from '../../libs/runtime/backend.js';

export const METRICS = {
  petrimesh_net_status: ['gauge', "1 for the net's status, and 0 for the others"],
  petrimesh_net_moving: ['gauge', 'Whether keys are moving between partitions'],
  petrimesh_sql_puts_waiting: ['gauge', 'Calls of petrimesh.put that the net has yet to take, up to 100,000'],
  petrimesh_oldest_sql_put_age_seconds: ['gauge', 'For how long the oldest of them has waited'],
  petrimesh_sql_rejects_total: ['counter', 'Tokens from petrimesh.put that went to petrimesh.rejects'],
  petrimesh_partition_up: ['gauge', 'Whether the partition answers'],
  petrimesh_standby_up: ['gauge', 'Whether a standby follows the partition'],
  petrimesh_part_used_ratio: ['gauge', "The share of its limit that a part's fullest key uses"],
  petrimesh_history_entries_total: ['counter', 'Entries that the partition has added to the history'],
  petrimesh_tokens: ['gauge', 'Tokens in a place, by state'],
  petrimesh_archived_total: ['counter', 'Tokens that have been put to an archive'],
  petrimesh_oldest_token_age_seconds: ['gauge', "For how long a place's oldest token has been available"],
  petrimesh_firings_total: ['counter', 'Finished firings, by outcome'],
  petrimesh_running_firings: ['gauge', 'Firings whose effect runs'],
  petrimesh_effect_duration_seconds: ['histogram', 'From the start of an effect to its result'],
  petrimesh_commit_duration_seconds: ['histogram', 'One durable append to the log'],
  petrimesh_link_lag_parcels: ['gauge', 'Parcels sent to the partition that it has yet to apply'],
  petrimesh_outbox_bytes: ['gauge', 'What the partition has sent that is in no inbox yet'],
  petrimesh_lent_tokens_total: ['counter', 'Tokens that the partition has lent'],
  petrimesh_borrowed_tokens: ['gauge', 'Tokens of other keys or nets that the partition holds'],
  petrimesh_incidents: ['gauge', 'Open incidents'],
  petrimesh_memory_bytes: ['gauge', "The memory that the partition's marking is estimated to take"],
  petrimesh_memory_limit_bytes: ['gauge', 'Its limit memoryBytes'],
  petrimesh_resident_tokens: ['gauge', 'The tokens of a disk place that are in memory'],
  petrimesh_disk_bytes: ['gauge', "The size of a disk place's tokens on disk, without their indexes"],
  petrimesh_overrun_effects_total: ['counter', 'Effects that went on after they were told to stop'],
  petrimesh_overrunning_effects: ['gauge', 'Those of them that have yet to end'],
} as const;

type Labels = Readonly<Record<string, string>>;

class Samples {
  private readonly lines = new Map(Object.keys(METRICS).map((name) => [name, [] as string[]]));

  add(name: keyof typeof METRICS, labels: Labels, value: number | boolean, suffix = ''): void {
    const pairs = Object.entries(labels).map(
      ([label, text]) => `${label}="${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`,
    );
    this.lines.get(name)?.push(`${name}${suffix}{${pairs.join(',')}} ${Number(value)}\n`);
  }

  addHistogram(name: keyof typeof METRICS, labels: Labels, { counts, sumMs }: Histogram): void {
    let total = 0;
    for (const [i, count] of counts.entries()) {
      total += count;
      this.add(
        name,
        { ...labels, le: i < BOUNDS_MS.length ? String((BOUNDS_MS[i] as number) / 1000) : '+Inf' },
        total,
        '_bucket',
      );
    }
    this.add(name, labels, sumMs / 1000, '_sum');
    this.add(name, labels, total, '_count');
  }

  get text(): string {
    const family = ([name, [type, help]]: [string, readonly string[]]) =>
      `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${this.lines.get(name)?.join('')}`;
    return Object.entries(METRICS).map(family).join('');
  }
}

export async function metricsOf(backend: Backend): Promise<string> {
  const samples = new Samples();
  const clients = (await backend.registry.nets()).map((net) => new NetClient(backend, net));
  await Promise.all(
    clients.map(async (client) => {
      // A net is listed before its streams are made, and has no deployment until then. One with a damaged routing table
      // is skipped too, so that it does not hide the others' metrics.
      const deployment = await backend.registry.deployment(client.net).catch((error) => {
        if (!isPetrimeshError(error, 'damaged')) throw error;
      });
      if (deployment)
        await Promise.all([addCounts(samples, client), addMeasures(samples, client), addParts(samples, client)]);
    }),
  );
  return samples.text;
}

async function addCounts(samples: Samples, client: NetClient): Promise<void> {
  const { net, backend } = client;
  const deployment = await client.deployment();
  const [census, standbys] = await Promise.all([
    takeCensus(backend, deployment),
    withStandbys(backend, deployment.table),
  ]);
  for (const status of ['running', 'finished', 'stuck'])
    samples.add('petrimesh_net_status', { net, status }, status === census.status);
  samples.add('petrimesh_net_moving', { net }, deployment.table.move !== null);
  if (census.backlog) {
    samples.add('petrimesh_sql_puts_waiting', { net }, census.backlog.waiting);
    samples.add('petrimesh_oldest_sql_put_age_seconds', { net }, census.backlog.oldestSeconds);
    samples.add('petrimesh_sql_rejects_total', { net }, census.backlog.rejected);
  }
  const places = placesShown(deployment, census);
  const links = census.partitions.flatMap(
    ({ report }) => report?.links.map((link) => ({ ...link, from: report.id })) ?? [],
  );
  for (const { member, report } of census.partitions.filter(({ table, retired }) => table.net === net && !retired)) {
    const labels = { net, partition: member.name };
    samples.add('petrimesh_partition_up', labels, report !== undefined);
    samples.add('petrimesh_standby_up', labels, standbys.has(member.id));
    if (!report) continue;
    for (const shown of places) {
      const { name: place, archive, external } = shown;
      const { archived, ...states } = countsOf(report, shown);
      if (archive) samples.add('petrimesh_archived_total', { ...labels, place }, archived);
      for (const [state, count] of archive || external ? [] : Object.entries<number>(states))
        samples.add('petrimesh_tokens', { ...labels, place, state }, count);
    }
    const receivedFrom = (id: string) => report.links.find(({ peer }) => peer === id)?.received ?? 0;
    const lags = links
      .filter(({ peer }) => peer === member.id)
      .map(({ sent, from }) => Math.max(0, sent - receivedFrom(from)));
    samples.add(
      'petrimesh_link_lag_parcels',
      labels,
      lags.reduce((sum, lag) => sum + lag, 0),
    );
    samples.add(
      'petrimesh_borrowed_tokens',
      labels,
      report.borrowed.reduce((sum, [, , count]) => sum + count, 0),
    );
    samples.add('petrimesh_incidents', labels, report.incidents);
  }
}

async function addMeasures(samples: Samples, client: NetClient): Promise<void> {
  for (const {
    name: partition,
    transitions,
    oldest,
    commits,
    lent,
    outboxBytes,
    memory,
    disk = [],
    overruns = [],
    historyEntries,
  } of (await client.measures()).partitions) {
    const labels = { net: client.net, partition };
    if (historyEntries !== undefined) samples.add('petrimesh_history_entries_total', labels, historyEntries);
    for (const { place, ms } of oldest)
      samples.add('petrimesh_oldest_token_age_seconds', { ...labels, place }, ms / 1000);
    for (const { name: transition, running, outcomes, effects } of transitions) {
      for (const { name: outcome, count } of outcomes)
        samples.add('petrimesh_firings_total', { ...labels, transition, outcome }, count);
      if (running > 0 || effects.length > 0)
        samples.add('petrimesh_running_firings', { ...labels, transition }, running);
      for (const times of effects)
        samples.addHistogram(
          'petrimesh_effect_duration_seconds',
          { ...labels, transition, result: times.result },
          times,
        );
    }
    for (const { transition, count, running } of overruns) {
      samples.add('petrimesh_overrun_effects_total', { ...labels, transition }, count);
      samples.add('petrimesh_overrunning_effects', { ...labels, transition }, running);
    }
    for (const { place, resident, bytes } of disk) {
      samples.add('petrimesh_resident_tokens', { ...labels, place }, resident);
      samples.add('petrimesh_disk_bytes', { ...labels, place }, bytes);
    }
    if (memory) samples.add('petrimesh_memory_bytes', labels, memory.bytes);
    if (memory) samples.add('petrimesh_memory_limit_bytes', labels, memory.limit);
    if (commits) samples.addHistogram('petrimesh_commit_duration_seconds', labels, commits);
    samples.add('petrimesh_lent_tokens_total', labels, lent);
    samples.add('petrimesh_outbox_bytes', labels, outboxBytes);
  }
}

async function addParts(samples: Samples, client: NetClient): Promise<void> {
  if (!(await client.deployment()).places.some(({ hasDefault }) => hasDefault)) return;
  for (const { name: part, keys } of (await client.parts()).parts)
    if (keys.every(({ used }) => used !== null))
      samples.add('petrimesh_part_used_ratio', { net: client.net, part }, Math.max(0, ...keys.map(fullness)));
}
