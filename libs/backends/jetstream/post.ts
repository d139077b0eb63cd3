/**
 * Sends envelopes to inboxes. A record on the inbox's `mail` subject holds an envelope, or the
 * subject under which a large one was stored in parts. Trimming the mail leaves those parts
 * alone, so an envelope that its sender never finished blocks nothing.
 */
import { randomBytes } from 'node:crypto';
import { frame, partsOf } from '../../partition/stored/records.js';
import type { Post } from '../../runtime/ports.js';
import type { Nats } from './connection.js';
import { streamName, subjects } from './layout.js';
import { NatsStream } from './stream.js';

/** What a mail record's part number says that it holds. */
export const MAIL = { whole: 0, inParts: 1 };

export function natsPost(nats: Nats, self: string): Post {
  const publish = (subject: string, record: Uint8Array) =>
    nats.attempt("add to another partition's inbox", () => nats.js.publish(subject, record));
  const mail = (peer: string, kind: number, epoch: number, payload: Uint8Array) =>
    publish(subjects.mail(peer), frame(self, { part: kind, last: true, mark: epoch, payload }));

  /** By peer: the parts of a try that failed. Left there, they could fill the inbox so that no try ever finishes. */
  const abandoned = new Map<string, string>();
  const clear = async (peer: string) => {
    const filter = abandoned.get(peer);
    if (filter) await new NatsStream(nats, streamName('inbox', peer)).purge({ filter });
    abandoned.delete(peer);
  };

  return {
    async send(peer, envelope, epoch) {
      const parts = [...partsOf(envelope, nats.payloadBytes)];
      if (parts.length === 1) {
        await mail(peer, MAIL.whole, epoch, envelope);
        return;
      }
      await clear(peer);
      const subject = `${subjects.parts(peer)}.${self}.${epoch}.${randomBytes(8).toString('hex')}`;
      abandoned.set(peer, subject);
      try {
        for (const part of parts) await publish(subject, frame(self, { ...part, mark: epoch }));
        await mail(peer, MAIL.inParts, epoch, Buffer.from(subject));
        abandoned.delete(peer);
      } finally {
        await clear(peer).catch(() => {});
      }
    },
  };
}
