import { temporaryStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { finish } from '../../libs/engine/slices.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { Partition } from '../../libs/partition/partition.js';
import { Replica } from '../../libs/partition/replica.js';
import { decode, encode } from '../../libs/partition/stored/codec.js';
import { DurableState } from '../../libs/partition/stored/durable-state.js';
import { Fact } from '../../libs/partition/stored/facts.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { checkUpgrade } from '../../libs/partition/upgrade/survey.js';
import { tablesAfter } from '../../libs/runtime/disk/checkpointer.js';
import { LocalCopy } from '../../libs/runtime/disk/local-copy.js';
import { piecesOf } from '../../libs/runtime/disk/pieces.js';

/** One partition driven by hand: time passes and effects end only when the test says so. */
export class Driven {
  now = 1000;
  /** Firings whose effects have been launched, oldest first. */
  launched = [];
  /** Every fact so far, as encoded batches. */
  log = [];
  archived = [];
  warnings = [];
  /** The pieces of every checkpoint whose manifest is in the log. */
  pieces = [];
  partition;
  private copy;
  private manifest;
  model;

  constructor(
    net,
    private readonly options = {},
  ) {
    this.restart(net);
  }

  /** As after a crash: nothing is left but the log, and the local copy unless that is lost. */
  restart(net = undefined, { losesCopy = false } = {}) {
    const model = net ? modelOf(net) : this.model;
    const durable = new DurableState();
    for (const batch of this.log) durable.apply(decode(batch), 'the log');
    if (this.options.hasDisk) this.openCopy(model, durable, losesCopy || net !== undefined);
    finish(checkUpgrade(durable, model));
    const self = { name: 'p1', id: 'aa' };
    const table = firstTable(model.name, [self]);
    const { observer, limits, clockLead, hasDisk } = this.options;
    const options = { model, table, self, limits: limitsWith(limits), random: () => 0.5, observer, clockLead, hasDisk };
    this.model = model;
    this.launched = [];
    this.partition = finish(
      Partition.recover(options, finish(Replica.build(options, durable, this.now)), this.now, true),
    );
    return this;
  }

  /** Replaces the log by a snapshot. */
  compact() {
    if (!this.options.hasDisk) {
      this.step(0);
      this.log = [encode(this.partition.snapshot().flatMap((facts) => [...facts]))];
    } else for (const _ of this.checkpoint(true));
  }

  /** The stages of a checkpoint. The partition may run, or crash, between them. */
  *checkpoint(withSnapshot = false) {
    const { partition, copy } = this;
    const work = partition.step(this.now, 0);
    const capture = partition.checkpoints.capture(work);
    const snapshot = withSnapshot && partition.snapshot(capture).flatMap((facts) => [...facts]);
    this.carryOut(work);
    const covered = this.log.length;
    yield;
    if (capture.progress) copy.saveProgress(capture.progress, capture.generation);
    partition.checkpoints.progressSaved(capture);
    yield;
    const manifest = { ...this.manifest, ...tablesAfter(this.manifest, capture), generation: capture.generation };
    for (const { place, number } of manifest.tables)
      this.pieces.push(
        ...piecesOf(
          number,
          capture.tables.find((table) => table.place === place),
        ),
      );
    this.manifest = manifest;
    partition.checkpoints.stored(manifest);
    this.step(0);
    yield;
    yield* this.applyPieces();
    partition.checkpoints.written(manifest, copy);
    if (snapshot) this.log.splice(0, covered, encode([...snapshot, [Fact.Disk, manifest]]));
  }

  private openCopy(model, durable, isLost) {
    if (isLost) this.copy?.close(true);
    if (isLost) this.copy = new LocalCopy(temporaryStore, model);
    this.manifest = durable.disk.manifest;
    durable.disk.copy = this.copy;
    for (const _ of this.applyPieces());
  }

  private *applyPieces() {
    this.copy.setTables(this.manifest.tables, this.now);
    for (let [at] = this.copy.applied; at < this.pieces.length; at++)
      yield this.copy.apply([this.pieces[at]], [at + 1, '']);
  }

  step(budget = 100_000) {
    return this.carryOut(this.partition.step(this.now, budget));
  }

  private carryOut(work) {
    if (work.facts.length > 0) this.log.push(encode(work.facts));
    for (const { place, values } of work.archivings)
      this.archived.push(...decode(values).map((value) => ({ place, value })));
    this.launched.push(...work.launches.filter((firing) => this.partition.launch(firing, this.now)));
    this.launched = this.launched.filter((firing) => !firing.finished);
    this.warnings.push(...work.warnings);
    for (const reply of work.replies) reply();
    return work;
  }

  wait(ms) {
    this.now += ms;
    return this.step();
  }

  finish(firing, value = undefined, budget = undefined) {
    this.partition.finish(firing, { ok: true, value }, this.now);
    return this.step(budget);
  }

  ask(request, budget = undefined) {
    let answer: unknown;
    const reply = (given) => {
      answer = given;
    };
    this.partition.ask(request, reply, this.now);
    do this.step(budget);
    while (this.partition.scanning);
    if (answer instanceof Error) throw answer;
    return answer;
  }

  put(place, ...tokens) {
    return this.ask({ is: 'put', place: this.model.placeOf(place).id, tokens });
  }

  tokens(place) {
    return this.ask({ is: 'tokens', place: this.model.placeOf(place).id, from: 0, limit: Infinity }).tokens;
  }

  values(place) {
    return this.tokens(place).map((token) => token.value);
  }

  get status() {
    return this.ask({ is: 'report' }).status;
  }

  get incidents() {
    return this.ask({ is: 'incidents', limit: 100 });
  }
}
