import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { modelOf } from '../../../libs/net/net.js';
import { Interpreter } from './interpreter.js';

/** A partition's happening as plain data, so that it can go into the log. */
export function noteOf({ produced: _, ...happening }, now) {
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
  /** Puts on their way, oldest first. Each is all that one firing or caller put to one key (S7). */
  inTransit = [];
  /** Places whose tokens belong to no key: archives, and pools that are lent. */
  private readonly keyless;

  /** `slackMs` is how far two clocks may differ (S17). It knows nothing of which partition owns which key. */
  constructor(
    nets,
    private readonly slackMs = 0,
  ) {
    this.net = new Interpreter(nets);
    const places = nets.flatMap((net) => modelOf(net).places).filter((place) => !place.external);
    this.keyless = new Set(places.flatMap(({ id, archive, lent, key }) => (archive || (lent && !key) ? id : [])));
  }

  follow(note) {
    const { is, firing, now, tokens } = note;
    if (is !== 'land')
      assert.ok(
        !this.inTransit.some(({ from, to }) => from === to),
        "a put to the firing's own key did not land at once",
      );
    if (is === 'seed') for (const token of tokens) this.net.put(token);
    else if (is === 'accept') this.send(Symbol('a caller'), tokens, note.key);
    else if (is === 'land') this.land(tokens);
    else if (is === 'start') this.net.start(firing, this.allowed(note));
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
      if (is === 'finish') this.send(keyOfFiring(running), finish());
      // An effect that is blamed for crashes has no result, and its tokens stay locked.
      else if (running.transition.effect && !note.result) this.net.running.delete(firing);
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

  private send(from, tokens, key = undefined) {
    for (const [to, share] of this.byKey(tokens)) this.inTransit.push({ from, to, tokens: share, key });
  }

  private land(tokens) {
    for (const [to, share] of this.byKey(tokens)) {
      const equal = this.inTransit.filter((put) => put.to === to && isDeepStrictEqual(put.tokens, share));
      assert.ok(equal.length > 0, 'what landed is not a whole put that was in transit');
      const isNext = (put) => !to || this.inTransit.find((other) => other.from === put.from && other.to === to) === put;
      const next = equal.find(({ from }) => from === to) ?? equal.find(isNext);
      assert.ok(next, 'a put overtook an earlier one between the same two keys (S7)');
      this.inTransit.splice(this.inTransit.indexOf(next), 1);
    }
    for (const token of tokens) this.net.put(token);
  }

  /** A token that belongs to no key travels alone. */
  private byKey(tokens) {
    const keyOf = ({ place, value }) => keyIn(place, value[this.net.options.get(place).key]);
    const keyed = tokens.filter(({ place }) => !this.keyless.has(place));
    return [
      ...[...new Set(keyed.map(keyOf))].map((key) => [key, keyed.filter((token) => keyOf(token) === key)]),
      ...tokens.filter((token) => !keyed.includes(token)).map((token) => [null, [token]]),
    ];
  }
}

/** S2: a key is a net and a value, and the home key has no value. `id` is of one of the net's places or transitions. */
function keyIn(id, value) {
  return JSON.stringify([id.split('\n')[0], value]);
}

function keyOfFiring({ transition, bound }) {
  const arc = transition.inputs.find((each) => each.as && each.key && !each.keys);
  return keyIn(transition.id, arc && [bound[arc.as]].flat()[0].value[arc.key]);
}
