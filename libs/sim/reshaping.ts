/** An operator who adds, pins and removes partitions at random. */
import { isPetrimeshError } from '../net/errors.js';
import type { Scalar } from '../net/place.js';
import { withCancelled } from '../partition/routing/cancelling.js';
import { withoutPin, withPin, withRemoved } from '../partition/routing/changes.js';
import { isChanging, type RoutingTable } from '../partition/stored/routing-table.js';
import type { SimCluster } from './cluster.js';
import type { Random } from './random.js';

const MAX_NAMES = 6;

/** Makes `count` changes, each as soon as it is allowed, after a pause of up to `gapMs`. */
export async function reshape(
  cluster: SimCluster,
  random: Random,
  keys: readonly Scalar[],
  count: number,
  gapMs: number,
): Promise<void> {
  cluster.moveCrashes = random.pick([0, 0, 0.03, 0.2]);
  for (let made = 0; made < count; ) {
    await cluster.time.sleep(random.next() * gapMs);
    const table = random.pick(cluster.tables);
    const [kind, text, change] = pickChange(cluster, random, table, keys);
    try {
      await change();
    } catch (error) {
      if (!isPetrimeshError(error)) throw error;
      cluster.count(`change refused as '${error.code}'`);
    }
    if (cluster.tables.includes(table) || isChanging(table)) continue;
    made++;
    cluster.count(kind);
    cluster.tell(`${table.net}: epoch ${table.epoch + 1} ${text}`);
    // Not a removal: its way back needs a new worker, which nothing here would start.
    if (kind !== 'remove' && random.chance(0.15)) await cancel(cluster, table.net, random.next() * gapMs);
  }
}

async function cancel(cluster: SimCluster, net: string, afterMs: number): Promise<void> {
  await cluster.time.sleep(afterMs);
  const { undo } = await cluster.backend.registry.change(net, (now) => (now.move ? withCancelled(now) : now));
  if (!undo) return;
  cluster.count('cancel');
  cluster.tell(`${net}: the move is cancelled`);
}

function pickChange(
  cluster: SimCluster,
  random: Random,
  table: RoutingTable,
  keys: readonly Scalar[],
): [kind: string, text: string, change: () => Promise<unknown>] {
  const { net, partitions, pins, removedNames } = table;
  const edit = (change: (table: RoutingTable) => RoutingTable) => () => cluster.backend.registry.change(net, change);
  const kind = random.pick(['add', 'add', 'remove', 'remove', 'pin', 'unpin']);
  if (kind === 'add') {
    const name = `${net}${random.integer(1, MAX_NAMES)}`;
    const dedicated = random.chance(0.2);
    const again = removedNames.includes(name) ? ' again' : '';
    return [`add${again}`, `adds ${name}${dedicated ? ', dedicated' : ''}`, () => cluster.add(net, name, dedicated)];
  }
  if (kind === 'remove') {
    const names = [...new Set(Array.from({ length: random.pick([1, 1, 2]) }, () => random.pick(partitions).name))];
    return [kind, `removes ${names}`, edit((now) => withRemoved(now, names))];
  }
  const key = kind === 'unpin' && pins.length > 0 ? random.pick(pins)[0] : random.pick(keys);
  const { name } = random.pick(partitions);
  if (kind === 'unpin') return [kind, `unpins ${JSON.stringify(key)}`, edit((now) => withoutPin(now, key))];
  return [kind, `pins ${JSON.stringify(key)} to ${name}`, edit((now) => withPin(now, key, name))];
}
