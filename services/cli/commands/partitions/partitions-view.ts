/** A net's partitions as text. */
import type { Plan } from '../../../../libs/admin/client/balance.js';
import type { PartitionsView, PartitionView } from '../../../../libs/admin/client/partitions.js';
import { DOWN_REMEDY } from '../../../command/remote.js';
import { columns, figure, list, sections } from '../../../command/text.js';

export function describePartitions(view: PartitionsView): string {
  const { epoch, moving, partitions, pins, removed } = view;
  const rows = partitions.map((each) => [
    each.name,
    each.dedicated ? `${each.state}, dedicated` : each.state,
    workerOf(each),
    ...[each.load?.firingsPerSecond, each.load?.running, each.load?.tokens].map(figure),
    each.load?.memory ? `${Math.round((100 * each.load.memory.bytes) / each.load.memory.limit)}%` : '-',
  ]);
  const keys = partitions
    .flatMap(({ name, load }) => load?.heaviestKeys.map((each) => ({ ...each, name })) ?? [])
    .sort((a, b) => b.firingsPerSecond - a.firingsPerSecond || b.tokens - a.tokens)
    .map(({ key, name, firingsPerSecond, tokens }) => [quote(key), name, figure(firingsPerSecond), figure(tokens)]);
  const stages = partitions.flatMap(({ name, move }) =>
    move ? [[name, move.stage, move.waitingFor.join(', '), ...[move.sent, move.received, move.aside].map(figure)]] : [],
  );
  const down = partitions.filter(({ up, state }) => !up && state === 'active').map(({ name }) => name);
  return sections(
    `Epoch ${epoch}${moving ? `: ${describeMove(view)}` : ''}`,
    columns(['Partition', 'State', 'Worker'], ['Firings/s', 'Running', 'Tokens', 'Memory'], rows),
    columns(['Moving', 'Stage', 'Waits for'], ['Sent', 'Received', 'Set aside'], stages),
    columns(['Heaviest keys', 'Partition'], ['Firings/s', 'Tokens'], keys),
    columns(
      ['Pinned key', 'Partition'],
      [],
      pins.map(({ key, partition }) => [quote(key), partition]),
    ),
    list(
      'Cannot write to the store:',
      partitions.flatMap(({ name, trouble }) => (trouble ? `${name}: ${trouble}` : [])),
    ),
    down.length > 0 ? `Down: ${down.join(', ')}. ${DOWN_REMEDY}` : '',
    removed.length > 0 ? `Removed: ${removed.join(', ')}` : '',
  );
}

export function describePlan({ moves, partitions, busiest, limitedBy }: Plan): string {
  const now = `The busiest partition has ${busiest.now} times the mean load`;
  const isIdle = partitions.every((each) => each.now === 0);
  return sections(
    columns(
      ['Key', 'From', 'To'],
      ['Firings/s'],
      moves.map(({ key, from, to, firingsPerSecond }) => [quote(key), from, to, figure(firingsPerSecond)]),
    ),
    columns(
      ['Partition'],
      ['Firings/s now', 'Expected'],
      partitions.map(({ name, now, expected }) => [name, figure(now), figure(expected)]),
    ),
    isIdle
      ? 'Nothing has fired lately, so there is no load to balance.'
      : moves.length > 0
        ? `${now}. With these pins it should have ${busiest.expected}.`
        : `${now}. No pin is worth making.`,
    limitedBy === null ? '' : `The key ${quote(limitedBy)} alone has more than the mean, and a key cannot be split.`,
  );
}

export function describeMove({ partitions, cancelled }: PartitionsView): string {
  if (partitions.some(({ state }) => state === 'joining')) return 'a partition is joining';
  const received = partitions.reduce((sum, { move }) => sum + (move?.received ?? 0), 0);
  const done = partitions.filter(({ move }) => move?.stage === 'done').length;
  return `${cancelled ? 'the move is cancelled, and keys go back once it has ended' : 'keys are moving'}, ${figure(received)} tokens so far, ${done} of ${partitions.length} partitions done`;
}

function workerOf({ up, pid, host, caretaker }: PartitionView): string {
  if (!up) return 'down';
  return caretaker ? `that of ${caretaker}` : `${pid} on ${host}`;
}

/** As JSON, which tells 1 from "1". */
function quote(key: unknown): string {
  return JSON.stringify(key);
}
