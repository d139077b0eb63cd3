/** The streams and subjects of one partition. They go by its incarnation, so no user's text is in any of them. */
import { randomBytes } from 'node:crypto';
import { DiscardPolicy, StorageType } from '@nats-io/jetstream';
import type { Stream } from '../partition/driver/ports.js';
import type { Member } from '../partition/routing.js';
import { codeOf, type Nats, subjectToken } from './connection.js';
import { NatsStream, type StreamName } from './stream.js';

const KINDS = ['log', 'snapshots', 'archive', 'inbox'] as const;
const NAME_IN_USE = 10058;

export function newMember(name: string, dedicated = false): Member {
  return { name, id: randomBytes(8).toString('hex'), ...(dedicated && { dedicated }) };
}

export function streamName(kind: (typeof KINDS)[number], id: string): StreamName {
  return { stream: `petrimesh-${id}-${kind}`, prefix: `petrimesh.${kind}.${id}` };
}

export const subjects = {
  mail: (id: string) => `${streamName('inbox', id).prefix}.mail`,
  parts: (id: string) => `${streamName('inbox', id).prefix}.parts`,
  /** Where the inbox repeats each envelope once it is stored. */
  arrivals: (id: string) => `petrimesh.arrivals.${id}`,
  /** Where a change to a net's routing table is announced. */
  changes: (net: string) => `petrimesh.changes.${subjectToken(net)}`,
  worker: (id: string) => `petrimesh.worker.${id}`,
  requests: (id: string) => `petrimesh.requests.${id}`,
};

export function natsStore(nats: Nats, id: string): Record<'log' | 'snapshots' | 'archive', Stream> {
  const stream = (kind: (typeof KINDS)[number]) => new NatsStream(nats, streamName(kind, id));
  return { log: stream('log'), snapshots: stream('snapshots'), archive: stream('archive') };
}

export interface StreamSettings {
  readonly replicas: number;
  readonly inboxBytes: number;
}

export async function createStreams(nats: Nats, net: string, member: Member, options: StreamSettings): Promise<void> {
  for (const kind of KINDS) {
    const { stream, prefix } = streamName(kind, member.id);
    const republish = { src: subjects.mail(member.id), dest: subjects.arrivals(member.id) };
    const config = {
      name: stream,
      description: `Petrimesh: the ${kind} of partition '${member.name}' of net '${net}'`,
      subjects: [`${prefix}.>`],
      storage: StorageType.File,
      num_replicas: options.replicas,
      // A full stream refuses, and drops nothing.
      discard: DiscardPolicy.New,
      ...(kind === 'inbox' ? { max_bytes: options.inboxBytes, republish } : {}),
    };
    await nats.attempt(`create ${stream} with ${options.replicas} replica(s)`, () =>
      nats.manager.streams.add(config).catch((error) => {
        // Another worker that started at the same time made it, with its own settings.
        if (codeOf(error) !== NAME_IN_USE) throw error;
      }),
    );
  }
}

/** A removed partition's inbox gives back the storage that it had reserved. */
export async function unreserveInbox(nats: Nats, id: string): Promise<void> {
  const { stream } = streamName('inbox', id);
  await nats.attempt(`update ${stream}`, () => nats.manager.streams.update(stream, { max_bytes: -1 }));
}

/** Only for a partition that never ran. */
export async function deleteStreams(nats: Nats, member: Member): Promise<void> {
  for (const kind of KINDS) await nats.manager.streams.delete(streamName(kind, member.id).stream).catch(() => {});
}
