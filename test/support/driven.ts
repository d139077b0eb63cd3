import { finish } from '../../libs/engine/slices.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { Partition } from '../../libs/partition/partition.js';
import { decode, encode } from '../../libs/partition/stored/codec.js';
import { DurableState } from '../../libs/partition/stored/durable-state.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { checkUpgrade } from '../../libs/partition/upgrade/survey.js';

/** One partition driven by hand: time passes and effects end only when the test says so. */
export class Driven {
  now = 1000;
  /** Firings whose effects have been launched, oldest first. */
  launched = [];
  /** Every fact so far, as encoded batches. */
  log = [];
  archived = [];
  warnings = [];
  partition;
  model;

  constructor(
    net,
    private readonly options = {},
  ) {
    this.restart(net);
  }

  /** As after a crash: nothing is left but the log. */
  restart(net = undefined) {
    const model = net ? modelOf(net) : this.model;
    const durable = new DurableState();
    for (const batch of this.log) durable.apply(decode(batch), 'the log');
    finish(checkUpgrade(durable, model));
    const self = { name: 'p1', id: 'aa' };
    const table = firstTable(model.name, [self]);
    const { observer, limits, clockLead } = this.options;
    const options = { model, table, self, limits: limitsWith(limits), random: () => 0.5, observer, clockLead };
    this.model = model;
    this.launched = [];
    this.partition = finish(Partition.recover(options, durable, this.now, true));
    return this;
  }

  /** Replaces the log by a snapshot. */
  compact() {
    this.step(0);
    this.log = [encode(this.partition.snapshot().flatMap((facts) => [...facts]))];
  }

  step(budget = 100_000) {
    const work = this.partition.step(this.now, budget);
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
