import type { Msg } from '@nats-io/transport-node';
import { Assembler, unframe } from '../../partition/stored/records.js';
import type { Owner } from '../../runtime/owner.js';
import type { Retrier } from '../../runtime/retrier.js';
import type { Nats } from './connection.js';
import { streamName, subjects } from './layout.js';
import { MAIL } from './post.js';
import { NatsStream } from './stream.js';

/** How often the inbox is trimmed, and checked for an arrival that was not announced. */
const TIDY_MS = 1000;
const SATURATED_WAIT_MS = 5;

/**
 * Feeds a partition its inbox, in order, and trims what it has committed. Stored envelopes are announced by the
 * stream's own republishing; after any gap in those, they are read from the stream. Reading starts from the oldest
 * one kept, since the links drop whatever was applied before.
 */
export class Inbox {
  private readonly stream: NatsStream;
  /** The stream sequences of the last envelope applied, and of the last trimmed. */
  private applied = 0;
  private trimmed = 0;
  /** Subjects of envelopes in parts that have been applied. */
  private spent: string[] = [];
  private reading = false;
  private behind = true;
  private closed = false;

  constructor(
    nats: Nats,
    private readonly id: string,
    private readonly owner: Owner,
    private readonly patience: Retrier,
  ) {
    this.stream = new NatsStream(nats, streamName('inbox', id));
    const subscription = nats.connection.subscribe(subjects.arrivals(id), {
      callback: (error, message) => {
        if (!error) this.guard(this.announced(message));
      },
    });
    void owner.ended.then(() => {
      this.closed = true;
      if (!nats.connection.isClosed()) subscription.unsubscribe();
    });
    this.guard(this.tidy());
  }

  /** Resolves once the owner has been given all that is stored now, to the number of the last record. */
  async readAll(): Promise<number> {
    const last = await this.patience.persist(() => this.stream.last());
    await this.catchUp();
    while (this.reading && !this.closed) await this.patience.sleep(SATURATED_WAIT_MS);
    return last;
  }

  private async announced({ headers, data }: Msg): Promise<void> {
    const sequence = Number(headers?.get('Nats-Sequence'));
    if (sequence <= this.applied) return;
    if (!this.reading && !this.owner.refusesMail && sequence === this.applied + 1) {
      const { part, payload } = unframe(data, this.where(sequence));
      if (part === MAIL.whole) return this.apply(sequence, payload);
    }
    await this.catchUp();
  }

  private async catchUp(): Promise<void> {
    this.behind = true;
    if (this.reading) return;
    this.reading = true;
    while (this.behind && !this.closed) {
      this.behind = false;
      for (const { sequence, subject, record } of await this.patience.persist(() =>
        this.stream.read(this.applied + 1),
      )) {
        this.behind = true;
        while (this.owner.refusesMail && !this.closed) await this.patience.sleep(SATURATED_WAIT_MS);
        if (subject === subjects.mail(this.id)) await this.open(sequence, record);
        this.applied = sequence;
      }
    }
    this.reading = false;
  }

  private async open(sequence: number, record: Uint8Array): Promise<void> {
    const { part, payload } = unframe(record, this.where(sequence));
    if (part === MAIL.whole) return this.apply(sequence, payload);
    const subject = Buffer.from(payload).toString();
    const assembler = new Assembler();
    for (let from = 1; ; ) {
      const stored = await this.patience.persist(() => this.stream.get({ seq: from, next_by_subj: subject }));
      // Gone only if it has been applied, or is being sent again. Were it lost, the link would notice the gap.
      if (!stored) return;
      const where = this.where(stored.sequence);
      const envelope = assembler.add(unframe(stored.record, where), where);
      if (envelope) return this.apply(sequence, envelope, subject);
      from = stored.sequence + 1;
    }
  }

  private apply(sequence: number, envelope: Uint8Array, parts?: string): void {
    this.applied = sequence;
    if (parts) this.spent.push(parts);
    this.owner.receive(envelope);
  }

  private async tidy(): Promise<void> {
    while (!this.closed) {
      if (!this.reading) this.guard(this.catchUp());
      await this.patience.sleep(TIDY_MS);
      const { applied, spent } = this;
      if (applied === this.trimmed || this.closed) continue;
      this.spent = [];
      await this.owner.sync();
      await this.patience.persist(async () => {
        for (const filter of [...spent, ...(await this.orphans())]) await this.stream.purge({ filter });
        await this.stream.purge({ filter: subjects.mail(this.id), seq: applied + 1 });
      });
      this.trimmed = applied;
    }
  }

  /** Parts from an epoch of their sender that has ended. Its heir has resent all that matters before its greeting. */
  private async orphans(): Promise<string[]> {
    const stored = Object.keys((await this.stream.state(`${subjects.parts(this.id)}.>`)).subjects ?? {});
    const { links } = stored.length > 0 ? await this.owner.ask({ is: 'report' }) : { links: [] };
    return stored.filter((subject) => {
      const [sender, epoch] = subject.split('.').slice(-3);
      return links.some((link) => link.peer === sender && link.peerEpoch > Number(epoch));
    });
  }

  private where(sequence: number): string {
    return `Record ${sequence} of ${this.stream.name}`;
  }

  private guard(task: Promise<void>): void {
    task.catch((error) => this.owner.end(error));
  }
}
