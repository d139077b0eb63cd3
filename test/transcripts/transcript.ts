/** Runs a net in the cluster simulator with no faults and a fixed latency, and writes down what is logged and sent. */
import { expect } from 'vitest';
import { nameInId } from '../../libs/net/compile/compile.js';
import { Router } from '../../libs/partition/routing/router.js';
import { decode, decodeAll } from '../../libs/partition/stored/codec.js';
import { Fact } from '../../libs/partition/stored/facts.js';
import { unframe } from '../../libs/partition/stored/records.js';
import { Random } from '../../libs/sim/random.js';
import { Simulated } from '../support/simulated.js';

const LEGEND = `How to read it:
  "p1 logs"   One append to p1's log, with a fact on each line. They take effect together. Counters are left out.
  "p1 -> p2"  One parcel reaches p2's inbox. It has a number if it holds a message; signals alone need none.`;

const show = (value) => JSON.stringify(value).replaceAll('"', '').replaceAll(',', ' ');
const showTokens = (tokens) => tokens.map(([place, value]) => `${nameInId(place)} ${show(value)}`).join(', ');

export class Transcript extends Simulated {
  private lines = [];
  private readonly structures = new Map();
  private readonly received = new Map();
  private readonly holders = new Map();

  constructor(net, partitions, options = {}) {
    super(net, partitions, {}, { random: Object.assign(new Random(0), { next: () => 0.5 }), ...options });
    const { backend } = this.cluster;
    for (const member of this.cluster.members) this.follow(member);
    this.after(backend.leases, 'swap', (revision, id, { holder }) => {
      if (revision && this.holders.get(id) !== holder?.id)
        this.add(
          'lease',
          holder ? `${this.nameOf(id)} is held by process ${holder.pid}` : `${this.nameOf(id)} is free`,
        );
      if (revision) this.holders.set(id, holder?.id);
    });
    let last = this.cluster.tables[0];
    this.after(backend.registry, 'change', (table) => {
      if (table === last) return;
      last = table;
      const pins = table.pins.map(([key, id]) => `${key} is pinned to ${this.nameOf(id)}`);
      const move = table.move ? `moving; done: ${table.move.done.map(this.nameOf).join(', ') || 'none'}` : 'not moving';
      this.add('table', `layout epoch ${table.epoch}; ${[...pins, move].join('; ')}`);
    });
  }

  /** The first of these keys that the partition owns. */
  keyOf(partition, keys) {
    return keys.find((key) => this.nameOf(new Router(this.cluster.tables[0]).ownerOf(key).id) === partition);
  }

  /** Waits for the net's start and for `setUp`, which are left out of the transcript. */
  async begin(setUp = async () => {}) {
    await this.rest();
    await setUp();
    await this.cluster.time.sleep(3000);
    this.lines = [];
  }

  add(who, ...texts) {
    this.lines.push(texts.map((text, i) => `${(i === 0 ? who : '').padEnd(10)}${text}`).join('\n'));
  }

  /** Each note goes before the next line that matches its pattern, so a note that no longer fits fails the test. */
  text(title, notes) {
    const left = [...notes];
    const body = this.lines.map((line) =>
      left[0]?.[0].test(line) ? `\n# ${left.shift()[1].replaceAll('\n', '\n# ')}\n${line}` : line,
    );
    expect(left, `in\n${body.join('\n')}`).toEqual([]);
    return `${title}\n\n${LEGEND}\n${body.join('\n')}\n`;
  }

  private readonly nameOf = (id) => `p${this.cluster.members.findIndex((member) => member.id === id) + 1}`;

  private after(object, method, listener) {
    const original = object[method].bind(object);
    object[method] = async (...args) => {
      const result = await original(...args);
      listener(result, ...args);
      return result;
    };
  }

  private follow(member) {
    const { backend } = this.cluster;
    const name = this.nameOf(member.id);
    this.after(backend.streams(member).log, 'append', (landed, _, record) => {
      const facts = decodeAll(unframe(record, name).payload).flat();
      const { writer } = unframe(record, name);
      const texts = landed ? facts.flatMap((fact) => this.describeFact(name, fact)) : [];
      if (!landed) this.add(`${name} logs`, 'REFUSED: the log has moved on');
      else if (texts.length > 0) this.add(`${name} logs`, ...texts);
      else if (this.holders.get(name) !== writer) this.add(`${name} logs`, 'an empty batch, from a new writer');
      if (landed) this.holders.set(name, writer);
    });
    this.after(backend.inbox(member.id), 'send', (_, envelope) => {
      const { from, parcels } = decode(envelope);
      for (const { number, body } of parcels) {
        const items = decodeAll(body).map((item) => this.describeItem(item));
        this.add(`${this.nameOf(from)} -> ${name}`, `${number ? `parcel ${number}: ` : ''}${items.join('; ')}`);
      }
    });
  }

  private describeFact(name, [kind, ...fields]) {
    const [first, second] = fields;
    const { places, transitions } = this.structures.get(name) ?? {};
    switch (kind) {
      case Fact.Epoch:
        this.structures.set(name, second);
        return `owner epoch ${first}`;
      case Fact.PlaceDelta: {
        const [, ids, values, , removed] = fields;
        const describe = (value) => (typeof value === 'number' ? `with the value of #${value}` : show(value));
        return [
          ...removed.map((id) => `remove ${places[first].name} #${id}`),
          ...ids.map((id, i) => `put ${places[first].name} #${id} ${describe(values[i])}`),
        ];
      }
      case Fact.Archive:
        return `archive ${places[first].name} ${decode(fields[3]).map(show).join(', ')}`;
      case Fact.Start:
        return `start firing ${first} of ${transitions[second].name}, with ${fields[2].map((id) => `#${id}`).join(', ')}`;
      case Fact.Finish:
        return `finish firing ${first.join(', ')}`;
      case Fact.Sent:
        return `send parcel ${second.number} to ${this.nameOf(first)}`;
      case Fact.Link: {
        const isNew = first.received > (this.received.get(name + first.peer) ?? 0);
        this.received.set(name + first.peer, first.received);
        return isNew ? `received up to parcel ${first.received} from ${this.nameOf(first.peer)}` : [];
      }
      case Fact.Receipt:
        return `receipt for the idempotency key ${first.key}`;
      case Fact.Route:
        return `route by layout epoch ${first.layout.epoch}${first.closed.map((id) => `; puts to keys from ${this.nameOf(id)} wait in a lane`).join('')}`;
      case Fact.Move: {
        const awaited = [
          ...first.unturned.map((id) => `${this.nameOf(id)}'s mark`),
          ...first.unhanded.map((id) => `${this.nameOf(id)}'s keys`),
        ];
        return `move: awaits ${awaited.join(' and ') || 'nothing'}${first.giving ? '; has keys to send' : ''}`;
      }
      case Fact.Aside:
        return `add to the lane: ${showTokens(second.tokens)}`;
      case Fact.Passed:
        return `take ${second} from the lane`;
      default:
        return [Fact.Counters, Fact.Fired, Fact.Delivered, Fact.Initial].includes(kind) ? [] : Fact[kind];
    }
  }

  private describeItem(item) {
    switch (item.is) {
      case 'watch':
        return `watch ${nameInId(item.place)} ${show(Object.fromEntries(item.where))}`;
      case 'offer':
        return `offer ${item.copies.map(([id, token]) => `a copy of #${id}, ${showTokens([token])}`).join(', ') || 'nothing'}`;
      case 'request':
        return `request ${item.tokens.map(([, id]) => `#${id}`).join(', ')}`;
      case 'fetch': {
        const needs = item.requests.flatMap(([, each]) => each);
        return `fetch ${needs.map(([place, where]) => `${nameInId(place)} ${show(Object.fromEntries(where))}`).join(', ')}`;
      }
      case 'turn':
        return `turn to layout epoch ${item.layout.epoch}`;
      case 'firing':
        return `firing of ${nameInId(item.transition)}, with ${showTokens(item.tokens)}`;
      default:
        return item.tokens ? `${item.is} ${showTokens(item.tokens)}` : item.is;
    }
  }
}
