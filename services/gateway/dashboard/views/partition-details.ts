/** One partition: its tokens by state, its heaviest keys and its places on disk. */
import type { NetClient } from '../../../../libs/admin/client/net-client.js';
import type { PartitionView } from '../../../../libs/admin/client/partitions.js';
import type { Measured } from '../../../../libs/partition/requests/requests.js';
import { link } from '../address.js';
import { segment } from '../api.js';
import { type Child, html, table, warning } from '../dom.js';
import { figure, size } from '../format.js';
import type { Watch } from '../watch.js';
import { keyLink } from '../widgets/keys.js';

const STATES = ['available', 'delayed', 'locked', 'lent', 'archived'] as const;

export async function detailsOf(watch: Watch, partition: PartitionView, disk: Measured['disk'] = []): Promise<Child[]> {
  const { name, up, state, host, pid, trouble, load, move } = partition;
  if (trouble) return [warning(trouble)];
  if (!up && state === 'joining')
    return [warning(`No key moves until a worker runs as ${name}. Start one, or cancel the change.`)];
  if (!up || !load)
    return [warning('Its keys wait, and so do the tokens that it has borrowed. Start a worker for it, or remove it.')];
  const { places } = await watch.call<Awaited<ReturnType<NetClient['partitionMarking']>>>(
    `/partitions/${segment(name)}/marking`,
  );
  const rows = Object.entries(places).filter(([, counts]) => STATES.some((state) => counts[state] > 0));
  const waiting = move?.waitingFor.length ? `, and waits for ${move.waitingFor.join(', ')}` : '';
  return [
    html(
      'p',
      {},
      `Process ${pid} on ${host} has ${figure(load.running)} effects running. `,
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
      load.heaviestKeys.map(({ key, firingsPerSecond, tokens }) => [
        keyLink(key),
        figure(firingsPerSecond),
        figure(tokens),
      ]),
      'No key stands out.',
    ),
    disk.length > 0 && html('br'),
    disk.length > 0 &&
      table(
        ['Place on disk', ' Size of its values', ' Tokens in memory'],
        disk.map(({ place, bytes, resident }) => [link(place, { place }), size(bytes), figure(resident)]),
        '',
      ),
  ];
}
