import type { Inbox, Mail } from './backend.js';
import type { Timing } from './environment.js';
import type { Owner } from './owner.js';
import type { Retrier } from './retrier.js';

/** While the owner takes no mail, it is asked again after a wait that doubles between these two. */
const MIN_WAIT_MS = 5;
const MAX_WAIT_MS = 160;

/**
 * Feeds an owner its inbox, in order, and trims what the owner has committed. It starts from the oldest record that is
 * kept, since the links drop whatever an earlier owner has applied.
 */
export class InboxReader {
  /** The numbers of the last record that was applied, and of the last that was trimmed. */
  private applied = 0;
  private trimmed = 0;
  private reading = false;
  private trimming = false;
  private behind = true;
  private closed = false;

  constructor(
    private readonly inbox: Inbox,
    private readonly owner: Owner,
    private readonly retrier: Retrier,
    private readonly timing: Timing,
  ) {
    const unwatch = inbox.watch((mail) => this.announced(mail));
    void owner.ended.then(() => {
      this.closed = true;
      unwatch();
    });
    this.background(this.poll());
  }

  /** Resolves once the owner has been given all that is stored now, to the number of the last record. */
  async readAll(): Promise<number> {
    const last = await this.retrier.retry(() => this.inbox.last());
    await this.catchUp();
    while (this.reading && !this.isOver) await this.retrier.sleep(MIN_WAIT_MS);
    return last;
  }

  /** Drops all that has been applied so far. */
  async trim(): Promise<void> {
    const { applied, owner } = this;
    if (applied <= this.trimmed) return;
    const ownerEpochs = async () =>
      new Map((await owner.ask({ is: 'report' })).links.map((link) => [link.peer, link.peerEpoch]));
    // A commit is not enough. Signals write nothing, so a deposed owner could go on reading them, and trim away those
    // that were meant for the new owner. `sync` appends, and so fails for a deposed one.
    await owner.sync();
    await this.retrier.retry(() => this.inbox.trim(applied, ownerEpochs));
    this.trimmed = Math.max(this.trimmed, applied);
  }

  private get isOver(): boolean {
    return this.closed || this.retrier.stopped;
  }

  private announced(mail: Mail): void {
    if (mail.sequence <= this.applied) return;
    // Also during a read. Otherwise a busy inbox would be read for ever, and each envelope would cost a request.
    const isNext = mail.sequence === this.applied + 1;
    if (isNext && mail.envelope && !this.owner.refusesMail) this.apply(mail);
    else this.background(this.catchUp());
  }

  private async poll(): Promise<void> {
    while (!this.isOver) {
      if (!this.reading) this.background(this.catchUp());
      await this.retrier.sleep(this.timing.inboxPollMs);
    }
  }

  private async catchUp(): Promise<void> {
    this.behind = true;
    if (this.reading) return;
    this.reading = true;
    while (this.behind && !this.isOver) {
      this.behind = false;
      for (const mail of await this.retrier.retry(() => this.inbox.read(this.applied))) {
        this.behind = true;
        for (let wait = MIN_WAIT_MS; this.owner.refusesMail && !this.isOver; wait = Math.min(2 * wait, MAX_WAIT_MS))
          await this.retrier.sleep(wait);
        if (mail.sequence > this.applied) this.apply(mail);
      }
    }
    this.reading = false;
  }

  private apply({ sequence, envelope }: Mail): void {
    this.applied = sequence;
    if (envelope) this.owner.receive(envelope);
    if (!this.trimming) this.background(this.trimSoon());
  }

  private async trimSoon(): Promise<void> {
    this.trimming = true;
    while (this.trimmed < this.applied) {
      await this.retrier.sleep(this.timing.inboxTrimMs);
      await this.trim();
    }
    this.trimming = false;
  }

  private background(task: Promise<void>): void {
    task.catch((error) => this.owner.end(error));
  }
}
