/**
 * An inbox is a stream. A record on its `mail` subject holds an envelope, or else the subject under which a large one was
 * stored in parts. Trimming the mail leaves those parts alone, so an envelope that its sender never finished blocks nothing.
 */

import { randomBytes } from 'node:crypto';
import type { Msg } from '@nats-io/transport-node';
import { Assembler, frame, partsOf, unframe } from '../../partition/stored/records.js';
import type { Inbox, Mail } from '../../runtime/backend.js';
import type { Nats } from './connection.js';
import { streamName, subjects } from './names.js';
import { NatsStream } from './stream.js';

/** Whether a mail record holds an envelope, or points to its parts. It is kept in the frame's field `part`. */
enum Kind {
  Whole = 0,
  InParts = 1,
}

export class JetStreamInbox implements Inbox {
  private readonly stream: NatsStream;
  /**
   * The subject of the parts of a send that failed. If those were left, they could fill the inbox so that no retry ever
   * finishes.
   */
  private abandoned: string | undefined;
  /** By the number of their mail record: the subjects of the parts that have been read. */
  private readonly partsRead = new Map<number, string>();

  constructor(
    private readonly nats: Nats,
    private readonly id: string,
  ) {
    this.stream = new NatsStream(nats, streamName('inbox', id));
  }

  async send(envelope: Uint8Array, from: string, ownerEpoch: number): Promise<void> {
    const mail = (kind: Kind, payload: Uint8Array) =>
      this.publish(subjects.mail(this.id), frame(from, { part: kind, last: true, mark: ownerEpoch, payload }));
    const parts = [...partsOf(envelope, this.nats.payloadBytes)];
    if (parts.length === 1) return mail(Kind.Whole, envelope);
    await this.dropAbandoned();
    const subject = `${subjects.parts(this.id)}.${from}.${ownerEpoch}.${randomBytes(8).toString('hex')}`;
    this.abandoned = subject;
    try {
      for (const part of parts) await this.publish(subject, frame(from, { ...part, mark: ownerEpoch }));
      await mail(Kind.InParts, Buffer.from(subject));
      this.abandoned = undefined;
    } finally {
      await this.dropAbandoned().catch(() => {});
    }
  }

  last(): Promise<number> {
    return this.stream.last();
  }

  async read(after: number): Promise<Mail[]> {
    const page: Mail[] = [];
    for (const { sequence, subject, record } of await this.stream.read(after + 1)) {
      const mail = subject === subjects.mail(this.id) ? unframe(record, this.where(sequence)) : undefined;
      // A large envelope ends the page, so that only one is in memory at a time.
      if (mail?.part === Kind.InParts)
        return [...page, { sequence, envelope: await this.readParts(sequence, Buffer.from(mail.payload).toString()) }];
      page.push({ sequence, envelope: mail?.payload });
    }
    return page;
  }

  async trim(through: number, ownerEpochs: () => Promise<ReadonlyMap<string, number>>): Promise<void> {
    for (const [sequence, filter] of this.partsRead) {
      if (sequence > through) break;
      await this.stream.purge({ filter });
      this.partsRead.delete(sequence);
    }
    const stored = Object.keys((await this.stream.state(`${subjects.parts(this.id)}.>`)).subjects ?? {});
    const latest = stored.length > 0 ? await ownerEpochs() : new Map();
    for (const filter of stored) {
      // A sender's new owner resends its parcels before its greeting. Once the greeting has raised the owner epoch, the
      // parts that earlier owners left are not needed.
      const [sender = '', ownerEpoch] = filter.split('.').slice(-3);
      if ((latest.get(sender) ?? 0) > Number(ownerEpoch)) await this.stream.purge({ filter });
    }
    await this.stream.purge({ filter: subjects.mail(this.id), seq: through + 1 });
  }

  /** The stream itself republishes each mail record once that is stored. */
  watch(arrived: (mail: Mail) => void): () => void {
    return this.nats.subscribe(subjects.arrivals(this.id), (message) =>
      arrived({ sequence: Number(message.headers?.get('Nats-Sequence')), envelope: wholeEnvelopeIn(message) }),
    );
  }

  /**
   * Undefined if the parts are gone, which means that the envelope has been applied or is being sent again. If it were
   * lost instead, the link would notice the gap in the parcel numbers.
   */
  private async readParts(sequence: number, subject: string): Promise<Uint8Array | undefined> {
    const assembler = new Assembler();
    for (let from = 1; ; ) {
      const stored = await this.stream.get({ seq: from, next_by_subj: subject });
      if (!stored) return undefined;
      const where = this.where(stored.sequence);
      const envelope = assembler.add(unframe(stored.record, where), where);
      if (envelope) this.partsRead.set(sequence, subject);
      if (envelope) return envelope;
      from = stored.sequence + 1;
    }
  }

  private async publish(subject: string, record: Uint8Array): Promise<void> {
    await this.nats.attempt("add to another partition's inbox", () => this.nats.js.publish(subject, record));
  }

  private async dropAbandoned(): Promise<void> {
    if (this.abandoned) await this.stream.purge({ filter: this.abandoned });
    this.abandoned = undefined;
  }

  private where(sequence: number): string {
    return `Record ${sequence} of ${this.stream.name}`;
  }
}

/** Undefined if the envelope is in parts or the announcement is damaged. The reader then fetches the stored record. */
function wholeEnvelopeIn({ data }: Msg): Uint8Array | undefined {
  try {
    const { part, payload } = unframe(data, 'An announcement');
    return part === Kind.Whole ? payload : undefined;
  } catch {
    return undefined;
  }
}
