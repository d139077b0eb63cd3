/** One seed of the cluster simulator: it picks the nets, the partition counts, the settings, the schedule and the faults. */

import assert from 'node:assert/strict';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { unlessDown } from '../../libs/net/errors.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { SimCluster } from '../../libs/sim/cluster.js';
import { injectFaults } from '../../libs/sim/faults.js';
import { Random } from '../../libs/sim/random.js';
import { reshape } from '../../libs/sim/reshaping.js';
import { generateToken } from '../support/reference/generate.js';
import { describeNote, noteOf, Referee } from '../support/reference/referee.js';
import { sweepAsFor } from '../support/reference/sweeping.js';
import { Disks, putOnDisk } from './disks.js';
import { checkHistory } from './history.js';
import { mixProtocolsAsFor } from './protocols.js';
import { pickWorkload } from './workloads.js';

const HOUR = 3_600_000;
const MAX_EVENTS = 2_000_000;

const sorted = (values) => values.map((value) => JSON.stringify(value)).sort();

export class Trial {
  readonly cluster;
  private readonly random;
  private readonly workload;
  private readonly models;
  private readonly skewMs;
  /** Every second seed has places on disk. */
  private readonly disks;
  private readonly slowestEffectMs;
  /** Committed happenings, and what clients were told. `order` is when each came about. */
  private readonly notes = [];
  private order = 0;
  private readonly committedStarts = new Set();
  private readonly launches = new Set();
  private violation;
  private paused;
  /** What clients read from each place at the end. */
  private final = [];

  constructor(
    private readonly seed,
    pick = pickWorkload,
  ) {
    sweepAsFor(seed);
    mixProtocolsAsFor(seed);
    const random = new Random(seed);
    this.random = random;
    this.workload = pick(random);
    this.models = this.workload.deployed.map(modelOf);
    if (seed % 2 === 0) {
      this.disks = new Disks(random, (what) => this.cluster.count(what));
      this.workload.text.push(`on disk: ${this.models.flatMap((model) => putOnDisk(model, random))}`);
    }
    this.skewMs = random.pick([0, 0, 20, 200]);
    this.slowestEffectMs = random.pick([60, 60, 600, 3000]);
    this.cluster = new SimCluster({
      random,
      skewMs: this.skewMs,
      latencyMs: random.pick([1, 5, 30]),
      restartMs: random.pick([20, 300, 2000]),
      oneMachine: random.chance(0.5),
      timing: {
        leaseMs: random.pick([500, 2000]),
        inboxTrimMs: random.pick([5, 50]),
        trimDelayMs: [0, 1000][(seed % 5) % 2],
      },
      openStore: this.disks?.open,
      stepBudget: random.pick([1, 4, 1000]),
      segmentRecords: 7,
      recordBytes: random.pick([200, 1000, 100_000]),
      inboxEnvelopes: random.pick([3, 1000]),
      limits: limitsWith({
        snapshotBytes: random.pick([3000, 20_000, 1e9]),
        outboxBytes: random.pick([300, 1e6]),
        batchBytes: random.pick([500, 1e6]),
        loanStayMs: random.pick([5, 200]),
        loansInFlight: random.pick([1, 256]),
        moveGraceMs: random.pick([1, 30, 5000]),
        moveChunkBytes: random.pick([1, 300, 1e6]),
        asideBytes: random.pick([1, 1e6]),
        historyMs: seed % 7 === 3 ? 100 * HOUR : 0,
        crashesPerFiring: [2, 4, 1000][seed % 3],
        ...(this.disks && { diskCacheBytes: random.pick([600, 600, 2000, 10_000]) }),
      }),
      effects: (_model, clock) => (firing, context, done) => this.effect(clock, firing, context, done),
      observe: (member, happening, now) => ({ ...noteOf(happening, now), partition: member.id, ...this.stamp() }),
      committed: (note) => {
        this.notes.push(note);
        if (note.is === 'start') this.committedStarts.add(note.firing);
        if (/The process has ended/.test(note.fault)) this.cluster.count('firing blamed for crashes');
      },
    });
  }

  /** Returns the referee, which has the last marking. Throws with the whole history if anything is wrong. */
  async run() {
    let done = false;
    const script = this.script().then(
      () => {
        done = true;
      },
      (error) => {
        this.violation ??= error;
      },
    );
    const stopped = () => done || this.violation || this.cluster.failure;
    await this.cluster.time.runUntil(stopped, HOUR, MAX_EVENTS);
    try {
      if (this.violation || this.cluster.failure) throw this.violation ?? this.cluster.failure;
      const referee = this.judge();
      assert.ok(done, 'the net never came to rest after the faults had stopped (S14)');
      await script;
      this.compareMarkings(referee);
      return referee;
    } catch (error) {
      error.message = `Seed ${this.seed} fails: ${error.message}\n${this.history()}\nSeed ${this.seed} fails: ${error.message}`;
      throw error;
    } finally {
      this.disks?.close();
    }
  }

  history() {
    const names = new Map(this.cluster.members.map(({ id, name }) => [id, name]));
    const steps = this.notes.map((note) => ({
      at: note.at,
      text: `${names.get(note.partition) ?? 'client'}: ${describeNote(note)} ${note.status ?? note.key ?? ''}${note.mark ?? ''}`,
    }));
    const lines = [...this.cluster.history, ...steps].sort((a, b) => a.at - b.at);
    return [
      ...this.workload.text,
      ...lines.map(({ at, text }) => `${(at - 1e6).toFixed(2).padStart(10)} ${text}`),
    ].join('\n');
  }

  private async script() {
    const { cluster, random, models } = this;
    const faultsMs = random.pick([0, 300, 1500, 5000]);
    cluster.network.slowLinks = random.pick([0, 0.2, 0.4]);
    const deploy = async (model, i) => {
      if (i > 0) await cluster.time.sleep(random.pick([0, 0, 500]));
      cluster.deploy(model, random.pick([1, 2, 2, 3, 3, 4, 6]));
    };
    const deployed = Promise.all((random.chance(0.5) ? models : models.toReversed()).map(deploy));
    const faults = faultsMs > 0 && injectFaults(cluster, random, faultsMs);
    if (this.disks && faults) this.disks.faults = random.pick([0, 0.02]);
    await deployed;
    const clients = models.map((model) => new NetClient(cluster.backend, model.name));
    let fed = false;
    const watching = (async () => {
      // The first net imports from the second, which cannot know of it until it has run.
      while (!fed) await this.look(clients[0], random.next() * 300);
    })();
    await Promise.all([
      faults,
      reshape(cluster, random, this.workload.pinnable, random.pick([0, 1, 2, 3, 5]), random.pick([20, 100, 600])),
      random.chance(0.2) && this.pause(clients[0], faultsMs),
      ...Array.from({ length: this.workload.puts }, (_, i) => this.put(clients, i, faultsMs)),
    ]);
    fed = true;
    if (this.disks) this.disks.faults = 0;
    await watching;
    // A frozen worker may still wake, and a stopping one go, after the net has first been seen at rest.
    await cluster.time.sleep(3000);
    for (const [i, client] of clients.entries()) {
      for (let wait = 20; !this.final[i]; wait = Math.min(wait * 1.5, 20_000)) {
        // A try at pausing that went unanswered may have been carried out after the resume.
        if (this.paused) await unlessDown(clients[0].setPaused(this.paused, false));
        if ((await this.look(client, wait)) !== 'running') this.final[i] = await this.readAll(client, models[i]);
      }
    }
    if (this.seed % 7 === 3) await checkHistory(clients, models, this.notes, this.workload.pinnable);
  }

  /** Returns nothing if a partition did not answer, as happens once when an idle owner finds that it was deposed. */
  private async readAll(client, model) {
    const { places, missing } = await client.marking();
    if (missing.length > 0) return undefined;
    const listed = [];
    for (const { id, name, archive } of model.places.filter((place) => !place.external)) {
      const values = [];
      for (let cursor = undefined; cursor !== null; ) {
        const page = await client.page(name, { limit: 7, cursor });
        if (page.missing.length > 0) return undefined;
        values.push(...page.tokens.map((token) => token.value));
        cursor = page.next;
      }
      listed.push({ id, archive, values, count: places[name], complete: !model.places.some((each) => each.output) });
    }
    return listed;
  }

  /** A client that is never told whether its put has landed sends it again, with the same key. */
  private async put(clients, i, withinMs) {
    const { random, cluster } = this;
    await cluster.time.sleep(random.next() * (withinMs + 200));
    const at = random.integer(0, clients.length - 1);
    const { place, tokens } = this.workload.put?.(random) ?? {
      place: random.pick(this.models[at].places.filter((each) => each.input)).name,
      tokens: Array.from({ length: random.integer(1, 3) }, () => generateToken(random, this.workload.keys)),
    };
    const key = `put${i}`;
    for (let refusals = 0; refusals < 5; await cluster.time.sleep(random.next() * 300)) {
      try {
        const repeated = await unlessDown(clients[at].put(place, tokens, { key }));
        if (repeated === undefined) continue;
        if (repeated) cluster.count('repeated put');
        return void this.notes.push({ is: 'acknowledged', key, ...this.stamp() });
      } catch (error) {
        if (error.code !== 'full') throw error;
        cluster.count('put refused as full');
        refusals++;
      }
    }
  }

  private async pause(client, withinMs) {
    const { random, cluster } = this;
    this.paused = random.pick([{}, { key: random.pick(this.workload.pinnable) }]);
    await cluster.time.sleep(random.next() * (withinMs + 100));
    while (!(await unlessDown(client.setPaused(this.paused, true).then(() => true)))) await cluster.time.sleep(100);
    this.notes.push({ is: 'paused', ...this.paused, ...this.stamp() });
    await cluster.time.sleep(random.next() * 2000);
    this.notes.push({ is: 'resumed', ...this.stamp() });
    await unlessDown(client.setPaused(this.paused, false));
  }

  private async look(client, afterMs) {
    await this.cluster.time.sleep(afterMs);
    const since = this.order;
    const { status } = await client.marking();
    if (status !== 'running') this.notes.push({ is: 'status', status, since, ...this.stamp() });
    return status;
  }

  /** S9. */
  private effect(clock, firing, { idempotencyKey: id }, done) {
    if (!this.committedStarts.has(id)) this.violation ??= new Error(`effect ${id} ran before its start was durable`);
    if (this.launches.has(id)) {
      this.cluster.count('rerun effect');
      if (firing.transition.effect.onInterrupt === 'fail') this.violation ??= new Error(`effect ${id} ran twice`);
    }
    this.launches.add(id);
    const value = this.random.integer(0, 2);
    clock.after(this.random.pick([0, 3, 20, 60, this.slowestEffectMs]), () => done(firing, { ok: true, value }));
  }

  private stamp() {
    return { order: ++this.order, at: this.cluster.time.now };
  }

  /** The committed steps of all partitions, in the order in which they happened, must be one run of the one net. */
  private judge() {
    // A token may pass through several clocks' hands on loan, but only two are ever compared.
    const referee = new Referee(this.workload.deployed, 2 * this.skewMs + 1e-6);
    const accepted = new Map();
    let paused = false;
    for (const note of this.notes.sort((a, b) => a.order - b.order)) {
      try {
        if (note.is === 'accept') assert.ok(!accepted.has(note.key), 'a put was accepted twice');
        if (note.is === 'accept') accepted.set(note.key, note.order);
        if (paused && note.is === 'start') assert.ok(!this.isPaused(note), 'a firing started during its pause');
        if (note.is === 'paused' || note.is === 'resumed') paused = note.is === 'paused';
        else if (note.is === 'acknowledged') {
          assert.ok(accepted.has(note.key), 'an acknowledged put was lost');
          assert.ok(
            !referee.inTransit.some(({ key }) => key === note.key),
            'a put was acknowledged before it had landed',
          );
        } else if (note.is !== 'status') referee.follow(note);
        else if ([...accepted.values()].every((order) => order <= note.since)) {
          referee.checkAtRest(note.status);
          this.cluster.count(`seen ${note.status}`);
        }
      } catch (error) {
        note.mark = '   <- here';
        throw error;
      }
    }
    return referee;
  }

  private isPaused({ transition: id, bound }) {
    const transition = this.models[0].transitions.find((each) => each.id === id);
    const key = transition?.key && [bound[transition.key.slot]].flat()[0].value[transition.key.field];
    return transition !== undefined && key === (this.paused.key ?? key);
  }

  private compareMarkings({ net }) {
    for (const { id, archive, values, count, complete } of this.final.flat()) {
      const expected = (archive ? net.archived.filter(({ place }) => place === id) : net.present(id)).map(
        (each) => each.value,
      );
      assert.equal(count, expected.length, `the count of ${id.replace('\n', '.')} is wrong`);
      // A token that another net's incident holds is counted, but listed by neither net.
      if (complete)
        assert.deepEqual(sorted(values), sorted(expected), `the tokens of ${id.replace('\n', '.')} are wrong`);
    }
  }
}
