/** What a store adds to the port if several processes can share it, as NATS and PostgreSQL can. */
import type { Member } from '../partition/stored/routing-table.js';
import type { Structure } from '../partition/stored/structure.js';
import type { Backend, Deployment } from './backend.js';
import type { Timing } from './environment.js';

export interface SharedBackend extends Backend {
  /** Such as "NATS at host:4222". It holds no secret. */
  readonly description: string;
  readonly timing: Timing;
  readonly maintenance: Maintenance;
  close(): Promise<void>;
}

/** A partition as the store itself lists it, whatever the routing table says. */
export interface StoredPartition {
  readonly member: Member;
  readonly createdAt: string;
  readonly bytes: number;
  readonly hasLog: boolean;
  /** Whether it has all its streams. */
  readonly isWhole: boolean;
}

/** For `restore`, `repair`, `delete` and `scale`. */
export interface Maintenance {
  partitionsOf(net: string): Promise<StoredPartition[]>;
  /** A damaged table counts as none. */
  readTable(net: string): Promise<{ readonly value: Deployment | undefined; readonly revision: number }>;
  /** Compare-and-set. Partitions that are added later get the same settings as `like` has. */
  replaceTable(deployment: Deployment, revision: number, like: Member): Promise<boolean>;
  /** Mends what holds all the nets' tables, if that is damaged, and returns whether it was. `checkStopped` is called first. */
  mendRegistry(checkStopped: (why: string) => Promise<void>): Promise<boolean>;
  /** False only if the holder's process is known to have gone. One that is too busy to answer may still be there. */
  mayBeConnected(holder: string): Promise<boolean>;
  /** Creates a net whose streams `fill` writes before any worker can know of them. Returns false, and leaves nothing, if it exists. */
  createFilled(structure: Structure, members: readonly Member[], fill: () => Promise<void>): Promise<boolean>;
  /** The table goes first. If this is cut short, workers refuse what is left, and it can be run again. */
  deleteNet(net: string, members: readonly Member[]): Promise<void>;
  /** Which `scale` command was the last to start. */
  readScaler(net: string): Promise<{ readonly value: string | undefined; readonly revision: number }>;
  swapScaler(net: string, id: string, revision: number): Promise<boolean>;
}
