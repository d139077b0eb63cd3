/**
 * The rules of docs/semantics.md, done the slow and obvious way: one list of tokens, searched afresh each time.
 * It reads nets as they were written, and shares no code with the compiler of nets or the engine.
 */
const DELAY = Symbol.for('petrimesh.delay');

export class Interpreter {
  /** Each is { place, value, at, locked }. */
  tokens = [];
  archived = [];
  running = new Map();
  transitions = [];
  readonly options = new Map();

  constructor(nets) {
    for (const part of nets.flatMap((net) => net.parts)) {
      const idOf = (place) => {
        const id = `${part.imports.find((each) => each.place === place)?.owner ?? part.name}\n${place.name}`;
        this.options.set(id, place.options);
        return id;
      };
      for (const place of [...part.inputs, ...part.outputs, ...part.initial.map((each) => each.place)]) idOf(place);
      for (const transition of part.transitions) {
        const placed = (arc) => (arc.place ? { ...arc, ...arc.place.options, place: idOf(arc.place) } : arc);
        const outcomes = transition.outcomes.map(({ name, arcs }) => ({ name, arcs: arcs.map(placed) }));
        const id = `${part.name}\n${transition.name}`;
        this.transitions.push({ ...transition, id, inputs: transition.inputs.map(placed), outcomes });
      }
    }
  }

  present(place) {
    return this.tokens.filter((token) => token.place === place);
  }

  /** S6, S11. */
  put({ place, value, at }) {
    const { archive, unique, key } = this.options.get(place);
    const alike = (token) => [...unique, key].every((field) => token.value[field] === value[field]);
    if (archive) this.archived.push({ place, value });
    else if (!unique || !this.present(place).some(alike)) this.tokens.push({ place, value, at, locked: false });
    for (const firing of this.running.values()) firing.cancelled ||= this.tested(firing, 'cancelledBy');
  }

  /**
   * S3 to S6: every enabled binding, as { arc: token or tokens }, among the tokens that `among(arc)` offers.
   * One at which a guard or count throws ends there, and is marked as a `fault`.
   */
  *bindings(transition, now, among = (arc) => this.present(arc.place), at = 0, bound = {}) {
    const step = transition.inputs[at];
    const rest = (more = {}) => this.bindings(transition, now, among, at + 1, { ...bound, ...more });
    if (!step) return this.tested({ transition, bound }, 'unless') || (yield { transition, bound });
    if (step.kind === 'unless' || step.kind === 'cancelledBy') return yield* rest();
    let answer: unknown;
    try {
      const ask = step.holds ?? step.count ?? step.keys;
      answer = typeof ask === 'function' ? ask(valuesOf(bound)) : ask;
    } catch {
      return yield { transition, bound, fault: true };
    }
    if (step.kind === 'guard') return answer && (yield* rest());

    const used = Object.values(bound).flat();
    const usable = (token) => !token.locked && !used.includes(token) && (step.early || token.at <= now);
    const candidates = among(step).filter((token) => usable(token) && joins(transition, step, token, bound));
    if (step.keys) {
      const ofEach = [...new Set(answer)].map((key) => candidates.filter((token) => token.value[step.key] === key));
      for (const list of product(ofEach)) yield* rest({ [step.as]: list });
      return;
    }
    if (answer === undefined) for (const token of candidates) yield* rest({ [step.as]: token });
    for (const list of answer === undefined ? [] : subsets(candidates, answer.max ?? answer)) {
      const full = list.length === (answer.max ?? answer);
      const waited = list.some((token) => token.at + answer.wait <= now);
      const oneKey = list.every((token) => token.value[step.key] === list[0].value[step.key]);
      if ((full || waited) && oneKey) yield* rest({ [step.as]: list });
    }
  }

  /** Whether a token is present that one of the transition's `unless` or `cancelledBy` arcs matches. */
  private tested({ transition, bound }, kind) {
    const arcs = transition.inputs.filter((arc) => arc.kind === kind);
    return arcs.some((arc) => this.present(arc.place).some((token) => joins(transition, arc, token, bound)));
  }

  /** S5. */
  start(id, { transition, bound }) {
    const taken = transition.inputs.flatMap((arc) => (arc.kind === 'take' ? (bound[arc.as] ?? []) : []));
    for (const token of taken) token.locked = true;
    const firing = { transition, bound, taken, cancelled: false };
    this.running.set(id, firing);
    firing.cancelled = this.tested(firing, 'cancelledBy');
    return firing;
  }

  /** S5, S6: removes what was taken, and returns the puts. If the outputs throw, the tokens stay locked (S10). */
  finish(id, result, now) {
    const { transition, bound, taken } = this.running.get(id);
    this.running.delete(id);
    const to = Object.fromEntries(transition.outcomes.map((each) => [each.name, (given) => [each, given]]));
    const produced = transition.produce(valuesOf(bound), { result, to, id, now });
    const [outcome, given] = transition.branches ? produced : [transition.outcomes[0], produced];
    this.tokens = this.tokens.filter((token) => !taken.includes(token));
    return outcome.arcs.flatMap(({ as, place }) =>
      [given[as]].flat().map((put) => ({ place, value: DELAY in put ? put.token : put, at: now + (put[DELAY] ?? 0) })),
    );
  }

  /** S16, with capacities counted over the whole net. */
  isHeldBack({ inputs, outcomes }) {
    const takes = (place) => inputs.some((arc) => arc.kind === 'take' && arc.place === place);
    const puts = outcomes.flatMap((outcome) => outcome.arcs);
    return puts.some(({ place, capacity }) => !takes(place) && this.present(place).length >= capacity);
  }
}

/** S3: the arc's `on`, and for a later keyed arc that does not name its key, the transition's key. */
function joins(transition, arc, token, bound) {
  const keyArc = transition.inputs.find((each) => each.as && each.key && !each.keys);
  const implied = arc.key && arc !== keyArc && !arc.keys ? { [arc.key]: `${keyArc.as}.${keyArc.key}` } : {};
  return Object.entries({ ...implied, ...arc.on }).every(([field, equal]) => {
    const [as, from] = typeof equal === 'string' ? equal.split('.') : [];
    return token.value[field] === (as ? [bound[as]].flat()[0].value[from] : equal.is);
  });
}

/** S18: every list with one item of each. */
function* product([items, ...others]) {
  if (!items) return yield [];
  for (const item of items) for (const rest of product(others)) yield [item, ...rest];
}

function* subsets(items, most) {
  yield [];
  for (let i = 0; most > 0 && i < items.length; i++) {
    for (const rest of subsets(items.slice(i + 1), most - 1)) yield [items[i], ...rest];
  }
}

export function valuesOf(bound) {
  const plain = (token) => (Array.isArray(token) ? token.map(plain) : token.value);
  return Object.fromEntries(Object.entries(bound).map(([as, token]) => [as, plain(token)]));
}
