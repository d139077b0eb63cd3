import type { Backend } from '../runtime/backend.js';
import { relayed } from '../runtime/storage/stream.js';
import type { Network } from './network.js';
import type { Random } from './random.js';
import type { SimProcess } from './sim-process.js';
import type { SimStore } from './sim-store.js';

const LOST_ANNOUNCEMENTS = 0.1;

/** The simulated store as one process reaches it: every call crosses the network, and all that it has set up ends with it. */
export function remoteBackend(store: SimStore, network: Network, process: SimProcess, random: Random): Backend {
  const { registry, leases, requests } = store;
  const call = <T>(operation: () => Promise<T>) => network.call(process, operation);
  const announce = (lossRate: number, deliver: () => void) =>
    void (random.chance(lossRate) || process.after(network.latency(), deliver));
  return {
    keepsLogs: true,
    staleReadsMs: 0,
    registry: {
      nets: () => call(() => registry.nets()),
      deployment: (net) => call(() => registry.deployment(net)),
      newMember: (name, dedicated) => registry.newMember(name, dedicated),
      create: (net, members, places) => call(() => registry.create(net, members, places)),
      change: (net, edit) => call(() => registry.change(net, edit)),
      admit: (net) => call(() => registry.admit(net)),
      describe: (structure) => call(() => registry.describe(structure)),
      watch: (net, changed) => process.untilEnd(registry.watch(net, () => announce(LOST_ANNOUNCEMENTS, changed))),
      remains: (partition) => call(() => registry.remains(partition)),
      leave: (partition, remains) => call(() => registry.leave(partition, remains)),
    },
    leases: {
      read: (partition) => call(() => leases.read(partition)),
      swap: (partition, value, revision) => call(() => leases.swap(partition, value, revision)),
      connect: (holder) => process.untilEnd(leases.connect(holder)),
      // As on NATS, a failure counts as no answer.
      isConnected: (holder) => call(() => leases.isConnected(holder)).catch(() => false),
    },
    requests: {
      ask: (partition, request) => requests.ask(partition, request),
      presence: (partition) => requests.presence(partition),
      serve: (partition, server) => process.untilEnd(requests.serveFrom(process, partition, server)),
    },
    streams(partition) {
      const { log, snapshots, archive } = store.streams(partition);
      return { log: relayed(log, call), snapshots: relayed(snapshots, call), archive: relayed(archive, call) };
    },
    inbox(partition) {
      const inbox = store.inbox(partition);
      return {
        async send(envelope, from, ownerEpoch) {
          const lag = network.lagOf(from + partition);
          if (lag > 0) await new Promise<void>((resolve) => process.after(lag, resolve));
          return call(() => inbox.send(envelope, from, ownerEpoch));
        },
        last: () => call(() => inbox.last()),
        read: (after) => call(() => inbox.read(after)),
        trim: (through, ownerEpochs) => call(() => inbox.trim(through, ownerEpochs)),
        watch: (arrived) =>
          process.untilEnd(inbox.watch((mail) => announce(network.faults.lostAnswer, () => arrived(mail)))),
      };
    },
  };
}
