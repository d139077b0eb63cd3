/**
 * Random nets that use the whole API. Each token has fuel `n`, and a firing replaces one token by others with less,
 * so every net comes to rest.
 */
import { after, compose, many, net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Colour = z.object({ k: z.union([z.number(), z.string()]), g: z.number(), n: z.number() });
export const KEYS = [0, 1, 2, '1', 3];

export function generateToken(random, keys = 4) {
  return { k: KEYS[random.integer(0, keys - 1)], g: random.integer(0, 2), n: random.integer(0, 2) };
}

/** Returns the nets, their places by net, and the source text of each line for a failing test to show. */
export function generateNets(random, count = 1, mostTokens = 6, diskOdds = 0) {
  for (;;) {
    try {
      const generated = new Generator(random, mostTokens, diskOdds).nets(count);
      return { ...generated, whole: compose('c', generated.nets) };
    } catch (error) {
      // Many break the rule that a place is tested or lent, never both.
      if (error.code !== 'definition') throw error;
    }
  }
}

class Generator {
  private readonly text = [];
  private readonly keys;
  /** The chance of each feature in this net. Some are off altogether, which gives the rest room to interact. */
  private readonly odds;

  constructor(
    private readonly random,
    private readonly mostTokens,
    private readonly diskOdds,
  ) {
    const odds = (most) => (random.chance(0.6) ? random.next() * most : 0);
    this.keys = random.integer(2, KEYS.length);
    this.odds = {
      ...{ pool: odds(0.6), unique: odds(0.3), capacity: odds(0.3), order: odds(0.7), delay: odds(0.4) },
      ...{ read: odds(0.4), test: odds(0.5), count: odds(0.4), early: odds(0.3), join: odds(0.6), foreign: odds(0.9) },
      ...{ guard: odds(0.6), effect: odds(0.9), priority: odds(0.5), fault: random.chance(0.15) ? 0.3 : 0 },
      keys: odds(0.5),
    };
  }

  nets(count) {
    const owners = ['a', 'b'].slice(0, count).map((name) => this.owner(name));
    const nets = owners.map((owner) => {
      const other = owners.find((each) => each !== owner && (owner.name === 'a' || this.random.chance(0.5)));
      const imported = [...new Set([...(other?.inputs ?? []), ...(other?.outputs ?? [])])];
      const sources = [...owner.places, ...(other?.outputs ?? [])];
      const sinks = [...owner.places, owner.archive, ...(other?.inputs ?? [])];
      const transitions = this.some(1, 4, (i) => this.transition(`${owner.name}t${i}`, sources, sinks, owner.places));
      const initial = owner.places.map((each) =>
        tokens(
          each,
          this.some(0, this.mostTokens, () => this.timed(this.token())),
        ),
      );
      const { inputs, outputs } = owner;
      return net(owner.name, {
        transitions,
        initial,
        inputs,
        outputs,
        imports: other ? { [other.name]: imported } : {},
      });
    });
    return { nets, owners, keys: this.keys, text: this.text };
  }

  private owner(name) {
    const places = this.some(2, 4, (i) => this.place(`${name}p${i}`));
    const lendable = places.filter((each) => !each.options.unique);
    const outputs = lendable.filter(() => name === 'b' && this.random.chance(0.5));
    const archive = place(`${name}log`, Colour, { key: 'k', archive: true });
    return { name, places, archive, inputs: places.filter((_, i) => i === 0 || this.random.chance(0.3)), outputs };
  }

  private place(name) {
    const { random } = this;
    const options = {
      ...(!this.has('pool') && { key: 'k' }),
      ...(this.has('order') && { order: { by: random.pick(['g', 'n']), direction: random.pick(['asc', 'desc']) } }),
      ...(this.has('unique') && { unique: random.pick([[], ['g'], ['g', 'n']]) }),
      ...(this.has('capacity') && { capacity: random.integer(2, 8) }),
      ...(this.diskOdds > 0 && random.chance(this.diskOdds) && { disk: true }),
    };
    this.text.push(`place ${name} ${JSON.stringify(options)}`);
    return place(name, Colour, options);
  }

  private transition(name, sources, sinks, own) {
    const { random } = this;
    const priority = this.has('priority') ? random.integer(-1, 1) : 0;
    const arcs = [];
    const said = [];
    let draft = transition(name, { priority });
    const add = (method, ...args) => {
      draft = draft[method](...args);
      said.push(
        `${method}(${args.map((arg) => arg.name || JSON.stringify(arg, (_, v) => v?.text ?? v) || '').join(', ')})`,
      );
    };
    const length = random.pick([1, 2, 2, 2, 3, 3, 4]);
    const fuel = random.integer(0, length - 1);
    for (let i = 0; i < length; i++) {
      const from = random.pick(sources);
      const kind = i !== fuel && this.has('read') ? 'read' : 'take';
      const mayBeEmpty = i !== fuel && (!from.options.key || arcs.some((arc) => arc.givesKey));
      const mayList = kind === 'take' && from.options.key && arcs.some((arc) => !arc.count);
      const keys = mayList && this.has('keys') ? this.keysOf(arcs, i !== fuel) : undefined;
      const count = !keys && kind === 'take' && this.has('count') ? this.count(arcs, mayBeEmpty) : undefined;
      const list = keys ? { keys } : count && { count };
      add(kind, `x${i}`, from, { on: this.on(arcs, !keys), ...list, ...(this.has('early') && { early: true }) });
      arcs.push({ as: `x${i}`, from, kind, count: count ?? keys, givesKey: from.options.key && !keys });
      if (this.has('guard')) add('guard', 'g', this.guard(arcs));
      if (this.has('test') && random.chance(0.5)) add('unless', random.pick(own), { on: this.on(arcs, false) });
    }
    if (this.has('effect')) {
      if (this.has('test')) add('cancelledBy', random.pick(own), { on: this.on(arcs, false) });
      const options = { timeout: random.pick([undefined, 40]), concurrency: random.pick([undefined, 1, 3]) };
      add('effect', async () => 0, { ...options, onInterrupt: random.pick(['rerun', 'fail']) });
    }
    const kept = arcs.filter(
      (arc, i) => i !== fuel && arc.kind === 'take' && sinks.includes(arc.from) && random.chance(0.7),
    );
    const made = this.some(0, 2, () => random.pick(sinks));
    said.push(`back: ${kept.map((arc) => arc.as)}; from x${fuel} to: ${made.map((each) => each.name)}`);
    this.text.push(`transition ${name} priority ${priority} ${said.join(' ')}`.replaceAll('"', ''));
    return this.outputs(draft, `x${fuel}`, kept, made);
  }

  private outputs(draft, fuel, kept, made) {
    const { random } = this;
    const change = () => {
      const [moves, shift, delay] = [random.chance(0.4), random.integer(0, 2), this.delay()];
      return (token, salt, n) => {
        const k = moves ? KEYS[(KEYS.indexOf(token.k) + token.g + salt + 1) % this.keys] : token.k;
        const changed = moves || shift || n !== token.n ? { k, g: (token.g + shift) % 3, n } : token;
        return delay ? after(delay, changed) : changed;
      };
    };
    const backs = kept.map((arc) => ({ ...arc, change: change() }));
    const news = made.map((to, i) => ({ as: `y${i}`, to, change: change() }));
    const throws = this.has('fault');
    const last = Object.fromEntries(backs.map(({ as, from }) => [as, many(from)]));
    const more = { ...last, ...Object.fromEntries(news.map(({ as, to }) => [as, to])) };
    return draft.branch({ more, last }, (binding, { result, to }) => {
      const salt = result?.ok ? result.value : 0;
      // A counted arc's order is no part of its meaning, so the choice must not rest on it.
      const [source] = [binding[fuel]].flat().sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
      if (throws && source.g === 2 && source.n === 1) throw new Error('on purpose');
      const back = backs.map(({ as, change }) => [as, [binding[as]].flat().map((each) => change(each, salt, each.n))]);
      if (source.n === 0) return to.last(Object.fromEntries(back));
      const fresh = news.map(({ as, change }) => [as, change(source, salt, source.n - 1)]);
      return to.more(Object.fromEntries([...back, ...fresh]));
    });
  }

  private on(arcs, mayLeaveKey) {
    const singles = arcs.filter((arc) => !arc.count);
    const equal = (field) =>
      singles.length > 0 && this.random.chance(0.8)
        ? `${this.random.pick(singles).as}.${field}`
        : { is: this.random.integer(0, 2) };
    const foreign = mayLeaveKey && arcs.length > 0 && this.has('foreign');
    return {
      ...(foreign && { k: equal(this.random.pick(['g', 'g', 'n', 'k'])) }),
      ...(this.has('join') && { g: equal(this.random.pick(['g', 'n'])) }),
    };
  }

  private count(arcs, mayBeEmpty) {
    const { random } = this;
    const single = arcs.findLast((arc) => !arc.count);
    const least = mayBeEmpty ? 0 : 1;
    const computed = Object.assign((binding) => least + (binding[single.as].g % 2), {
      text: `${least}+${single?.as}.g%2`,
    });
    const batch = { max: random.integer(2, 3), wait: random.pick([0, 30, 300]) };
    return random.pick([1, 2, 2, batch, single ? computed : 2]);
  }

  /** Up to three keys, of which two may be equal. */
  private keysOf(arcs, mayBeEmpty) {
    const { as } = this.random.pick(arcs.filter((arc) => !arc.count));
    const [salt, throws] = [this.random.integer(0, 2), this.has('fault')];
    const keys = ({ [as]: { g, n } }) => {
      if (throws && g === 2 && n === 1) throw new Error('on purpose');
      return [KEYS[(g + salt) % this.keys], g, n].slice(0, mayBeEmpty ? (g + n + salt) % 4 : 1 + ((g + salt) % 3));
    };
    return Object.assign(keys, { text: `keys of ${as} with ${salt}${throws ? ', throws' : ''}` });
  }

  private guard(arcs) {
    const read = arcs.filter(() => this.random.chance(0.6)).map((arc) => arc.as);
    const [salt, throws] = [this.random.integer(1, 3), this.has('fault')];
    const sumOf = (binding) => read.flatMap((as) => binding[as]).reduce((sum, { g, n }) => sum + g + 2 * n, salt);
    const holds = (binding) => {
      if (throws && sumOf(binding) === 7) throw new Error('on purpose');
      return read.length === 0 || sumOf(binding) % 3 !== 0;
    };
    return Object.defineProperty(holds, 'name', {
      value: `(${salt} + g + 2n of ${read}) % 3${throws ? ', throws at 7' : ''}`,
    });
  }

  private token() {
    return generateToken(this.random, this.keys);
  }

  private timed(token) {
    const delay = this.delay();
    return delay ? after(delay, token) : token;
  }

  private delay() {
    return this.has('delay') ? this.random.pick([5, 60, 400]) : 0;
  }

  private has(feature) {
    return this.random.chance(this.odds[feature]);
  }

  private some(least, most, make) {
    return Array.from({ length: this.random.integer(least, most) }, (_, i) => make(i));
  }
}
