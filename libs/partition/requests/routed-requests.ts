import type { Engine } from '../../engine/engine.js';
import { quoted } from '../../net/checks.js';
import { nameInId } from '../../net/compile/compile.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Model } from '../../net/model.js';
import type { Pauses } from '../firing/pauses.js';
import type { Directory } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import type { Bootstrap } from '../startup/bootstrap.js';
import type { DiskMigrations } from '../startup/disk-migrations.js';
import type { History } from '../state/history.js';
import type { Pause } from '../stored/facts.js';
import type { Names } from './names.js';
import type { Puts } from './puts.js';
import { ELSEWHERE, type PauseRequest, type PutRequest, type Reply, replyingToErrors } from './requests.js';

/** How long a request waits for keys that move. Its caller then asks again, so a long move does not collect every try. */
const HOLD_MS = 2000;

/** Puts and pauses, which only the owner of a certain key may carry out: the idempotency key, or else the home key. */
export class RoutedRequests {
  constructor(
    private readonly model: Model,
    private readonly engine: Engine,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly names: Names,
    private readonly bootstrap: Bootstrap,
    private readonly puts: Puts,
    private readonly pauses: Pauses,
    private readonly migrations: DiskMigrations,
    private readonly history: History,
  ) {}

  handle(request: PutRequest | PauseRequest, reply: Reply): void {
    const attempt = () => replyingToErrors(reply, () => this.tryNow(request, reply) || this.hold(attempt, reply));
    this.bootstrap.whenBegun(attempt);
  }

  /** With transitions by name. */
  listPauses(): Pause[] {
    const nameOf = (id: string) => this.model.transitions.find((each) => each.id === id)?.name ?? nameInId(id);
    return this.pauses.list.map(({ transition, key }) => ({ transition: transition && nameOf(transition), key }));
  }

  /** Returns false if it must wait for keys that are moving. */
  private tryNow(request: PutRequest | PauseRequest, reply: Reply): boolean {
    const { route, own, self } = this.directory;
    const key = request.is === 'put' ? (request.idempotency?.key ?? null) : null;
    // The caller has seen a layout that this partition has yet to learn.
    if ((request.epoch ?? 0) > own.layout.epoch) return false;
    if (own.ownerOf(key).id !== self.id) {
      reply(ELSEWHERE);
      return true;
    }
    if (route.donorOf(key) !== undefined) return false;
    if (request.is === 'put' && this.migrations.underWay)
      throw new PetrimeshError(
        'unavailable',
        `Partition '${self.name}' is migrating its tokens on disk. Try again once that is done.`,
      );
    if (request.is === 'put')
      return this.puts.put(this.names.place(request.place), request, (repeated) => reply({ repeated }));
    this.pause(request, reply);
    return true;
  }

  private hold(attempt: () => void, reply: Reply): void {
    const { engine, ownership } = this;
    const timer = engine.timeouts.at(engine.steady + HOLD_MS, () => {
      forget();
      reply(new PetrimeshError('unavailable', 'The keys concerned are moving. Try again.'));
    });
    const forget = ownership.onNextChange(() => {
      timer.cancel();
      attempt();
    });
  }

  private pause({ transition: name, key, paused, by }: PauseRequest, reply: Reply): void {
    const { model, pauses } = this;
    const found = model.transitions.find((each) => each.name === name);
    // The pause of a transition that the code no longer has can still be lifted.
    const id =
      found?.id ?? pauses.list.find(({ transition }) => transition && nameInId(transition) === name)?.transition;
    if (name !== undefined && !id) {
      const names = quoted(model.transitions.map((each) => each.name));
      throw new PetrimeshError('not-found', `There is no transition '${name}'. Use one of: ${names}.`);
    }
    if (paused && found && !found.key && key !== undefined) {
      throw new PetrimeshError('input', `Transition '${name}' has no key. Leave the key out.`);
    }
    const pause = { transition: id ?? null, key: key ?? null };
    const changed =
      paused !== pauses.list.some((each) => each.transition === pause.transition && each.key === pause.key);
    pauses.set(pause, paused, () => reply({ changed }));
    if (changed) this.history.action(paused ? 'pause' : 'resume', by, { transition: name, key });
  }
}
