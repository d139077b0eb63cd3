import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { Interpreter } from './interpreter.js';

/** A partition's happening as plain data, so that it can go into the log. */
export function noteOf(happening, now) {
  const plain = (token) => (Array.isArray(token) ? token.map(plain) : { value: token.value, at: token.at });
  const { transition, bound, tokens } = happening;
  if (tokens) return { ...happening, now, tokens: tokens.map(([place, value, at]) => ({ place, value, at })) };
  return bound ? { ...happening, now, transition: transition.id, bound: bound.map(plain) } : { ...happening, now };
}

export function describeNote({ is, firing, transition, bound, tokens, result }) {
  const show = (token) => (Array.isArray(token) ? `[${token.map(show).join(' ')}]` : JSON.stringify(token.value));
  const parts = [
    is,
    firing && `#${firing.split('-').at(-1)}`,
    transition?.replace('\n', '.'),
    ...(bound ?? []).map(show),
    ...(tokens ?? []).map((token) => `${token.place.replace('\n', '.')} ${show(token)}`),
    result && (result.ok ? `with ${JSON.stringify(result.value)}` : result.error.kind),
  ];
  return parts.filter(Boolean).join(' ').replaceAll('"', '');
}

/** Follows what partitions say that they did, and throws at the first step that the interpreter does not allow. */
export class Referee {
  readonly net;
  incidents = 0;
  /** Shares of puts on their way, in order, for each pair of partitions (S7). */
  private readonly transit = new Map();

  /** `slackMs` is how far two clocks may differ (S17). */
  constructor(
    nets,
    private readonly destinationOf = (_partition, _token) => _partition,
    private readonly slackMs = 0,
  ) {
    this.net = new Interpreter(nets);
  }

  get inTransit() {
    return [...this.transit.values()].flat();
  }

  follow(note) {
    const { is, partition, firing, now, tokens } = note;
    if (is === 'seed') for (const token of tokens) this.net.put(token);
    else if (is === 'accept') this.send(partition, tokens, note.key);
    else if (is === 'land') {
      const share = this.transit.get(`${note.from} ${partition}`)?.shift();
      assert.deepEqual(tokens, share?.tokens, 'what landed is not the next put on its link');
      for (const token of tokens) this.net.put(token);
    } else if (is === 'start') this.net.start(firing, this.allowed(note));
    else if (is === 'fault') {
      const { bound } = this.allowed(note);
      const takes = this.transitionOf(note).inputs.flatMap((arc) => (arc.kind === 'take' ? (bound[arc.as] ?? []) : []));
      for (const token of takes.length > 0 ? takes : Object.values(bound).flat()) token.locked = true;
      this.incidents++;
    } else {
      const running = this.net.running.get(firing);
      assert.ok(running, 'a firing finished that was not running');
      if (note.result?.error?.kind === 'cancelled') assert.ok(running.cancelled, 'nothing cancels this firing');
      const finish = () => this.net.finish(firing, note.result, now);
      if (is === 'finish') this.send(partition, finish());
      else assert.throws(finish, undefined, 'an incident was raised for outputs that work');
      if (is === 'incident') this.incidents++;
    }
  }

  /** The first enabled binding of each transition that has one. */
  enabled(now) {
    return this.net.transitions.flatMap((transition) => {
      for (const binding of this.net.bindings(transition, now)) if (!binding.fault) return [binding];
      return [];
    });
  }

  /** S13, S14: nothing may be left to happen, and the status must say whether anything is held back. */
  checkAtRest(status) {
    assert.equal(this.net.running.size, 0, `the net is called ${status} while a firing runs`);
    assert.deepEqual(this.inTransit, [], `the net is called ${status} while tokens are in transit`);
    const enabled = this.enabled(Infinity);
    for (const { transition, bound } of enabled) {
      const binding = describeNote({ is: 'start', transition: transition.id, bound: Object.values(bound) });
      assert.ok(
        status === 'stuck' && this.net.isHeldBack(transition),
        `the net is called ${status}, but could ${binding}`,
      );
    }
    const faulty = () => this.net.transitions.some((each) => !this.net.bindings(each, Infinity).next().done);
    if (status === 'stuck') assert.ok(this.incidents > 0 || faulty(), 'the net is called stuck for no reason');
    else assert.equal(this.incidents, 0, 'the net is called finished with an incident open');
  }

  private transitionOf(note) {
    return this.net.transitions.find(({ id }) => id === note.transition);
  }

  /** The interpreter's binding of the very tokens that the note names. */
  private allowed(note) {
    const transition = this.transitionOf(note);
    const chosen = new Map();
    const used = new Set();
    for (const [slot, arc] of transition.inputs.filter((each) => each.as).entries()) {
      const find = ({ value, at }) => {
        const free = this.net.present(arc.place).filter((token) => !token.locked && !used.has(token));
        const equal = free.filter((token) => isDeepStrictEqual(token.value, value));
        const [token] = equal.sort((a, b) => Math.abs(a.at - at) - Math.abs(b.at - at));
        assert.ok(token, `arc '${arc.as}' bound a token that is not there, or is locked`);
        used.add(token);
        return token;
      };
      chosen.set(arc, [note.bound[slot] ?? []].flat().map(find));
    }
    for (const binding of this.net.bindings(transition, note.now + this.slackMs, (arc) => chosen.get(arc))) {
      const whole = Object.values(binding.bound).flat().length === used.size;
      if (whole && Boolean(binding.fault) === (note.is === 'fault')) return binding;
    }
    return assert.fail('that binding is not enabled');
  }

  private send(partition, tokens, key = undefined) {
    const shares = new Map();
    for (const token of tokens) {
      const destination = this.destinationOf(partition, token);
      if (destination === partition) this.net.put(token);
      else shares.set(destination, [...(shares.get(destination) ?? []), token]);
    }
    for (const [destination, share] of shares) {
      const link = `${partition} ${destination}`;
      this.transit.set(link, [...(this.transit.get(link) ?? []), { key, tokens: share }]);
    }
  }
}
