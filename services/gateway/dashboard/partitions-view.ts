import type { NetClient } from '../../../libs/admin/client/net-client.js';
import type { PartitionsView, PartitionView } from '../../../libs/admin/client/partitions.js';
import { segment } from './api.js';
import { type Child, code, figure, html, link, show, table } from './dom.js';
import type { View, Watch } from './watch.js';

const STATES = ['available', 'delayed', 'locked', 'lent', 'archived'] as const;

export function partitionsView(watch: Watch, chosen: string | null): View {
  const element = html('div', { class: 'page' });
  async function refresh() {
    const { partitions, pins, moving, cancelled, epoch } = await watch.call<PartitionsView>('/partitions');
    const busiest = Math.max(1, ...partitions.map(({ load }) => load?.firingsPerSecond ?? 0));
    const one = partitions.find(({ name }) => name === chosen);
    show(
      element,
      html(
        'h2',
        {},
        `${partitions.filter(({ up }) => up).length} of ${partitions.length} up`,
        html(
          'span',
          { class: 'faint' },
          `, in epoch ${epoch}${cancelled ? '. A move has been cancelled, and keys are going back' : moving ? '. Keys are moving' : ''}`,
        ),
      ),
      html('div', { class: 'cards' }, ...partitions.map((each) => cardOf(each, busiest))),
      ...(one ? await details(watch, one) : []),
      pins.length > 0 &&
        table(
          ['Pinned key', 'Partition'],
          pins.map(({ key, partition }) => [code(key), partition]),
        ),
    );
  }
  return { element, refresh };
}

function cardOf(
  { name, up, state, dedicated, caretaker, trouble, load, move }: PartitionView,
  busiest: number,
): HTMLElement {
  const notes = [
    state !== 'active' && state,
    dedicated && 'dedicated',
    caretaker && `run by ${caretaker}`,
    move?.stage,
    load?.memory && `memory ${Math.round((100 * load.memory.bytes) / load.memory.limit)}%`,
  ].filter(Boolean);
  const content = html(
    'div',
    {},
    html('b', {}, name),
    ' ',
    html('span', { class: up ? 'up' : 'down' }, up ? 'up' : 'down'),
    html(
      'div',
      {},
      load
        ? `${figure(load.firingsPerSecond)}/s, ${figure(load.tokens)} tokens`
        : trouble
          ? 'It cannot write to its store.'
          : 'It does not answer.',
    ),
    load &&
      html('meter', { value: load.firingsPerSecond, max: busiest, title: 'Firings a second, against the busiest' }),
    html('div', { class: 'faint' }, notes.join(', ')),
  );
  return link(content, { tab: 'Partitions', partition: name }, { class: `card${up ? '' : ' missing'}` });
}

async function details(watch: Watch, { name, up, host, pid, trouble, load, move }: PartitionView): Promise<Child[]> {
  if (trouble) return [html('h2', {}, name), html('p', {}, trouble)];
  if (!up)
    return [
      html('h2', {}, name),
      html('p', {}, 'Its keys wait, and so do the tokens that it has borrowed. Start a worker for it, or remove it.'),
    ];
  const { places } = await watch.call<Awaited<ReturnType<NetClient['partitionMarking']>>>(
    `/partitions/${segment(name)}/marking`,
  );
  const rows = Object.entries(places).filter(([, counts]) => STATES.some((state) => counts[state] > 0));
  const waiting = move?.waitingFor.length ? `, and waits for ${move.waitingFor.join(', ')}` : '';
  return [
    html('h2', {}, name),
    html(
      'p',
      {},
      `Process ${pid} on ${host} has ${figure(load?.running)} effects running. `,
      move && `In the move it has sent ${figure(move.sent)} tokens and received ${figure(move.received)}${waiting}.`,
    ),
    table(
      ['Place', ...STATES.map((state) => ` ${state}`)],
      rows.map(([place, counts]) => [
        link(place, { tab: 'Tokens', place, partition: name }),
        ...STATES.map((state) => figure(counts[state])),
      ]),
      'It has no tokens.',
    ),
    html('br'),
    table(
      ['Heaviest keys', ' Firings a second', ' Tokens'],
      load?.heaviestKeys.map(({ key, firingsPerSecond, tokens }) => [
        code(key),
        figure(firingsPerSecond),
        figure(tokens),
      ]) ?? [],
      '',
    ),
  ];
}
