/**
 * An outside consumer's hold on tokens of an output. A claimed token is put back under a new id, delayed until the claim
 * ends. So a claim is as durable as any token, and one that is never settled ends by itself.
 */

import type { Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Model, PlaceModel } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import type { Dispatch } from '../messaging/dispatch.js';
import { type Directory, keyOf } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import type { History } from '../state/history.js';
import type { Ledger } from '../state/ledger.js';
import { type AnyFact, CLAIM_PREFIX, Fact, type StoredReceipt } from '../stored/facts.js';
import { ifAny } from '../stored/origin.js';
import { type Answers, type ClaimRequest, PAGE_BYTES, type SettleRequest } from './requests.js';
import { Effort } from './scans.js';

/** A confirmation or a release may be repeated for this long, unless that many others have been made since. */
const REMEMBER_MS = 600_000;
const MAX_REMEMBERED = 100_000;

export class Claims {
  private readonly settled = new Map<string, StoredReceipt>();
  /** The same from `oldest` on, in the order in which they expire. */
  private order: StoredReceipt[] = [];
  private oldest = 0;

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly dispatch: Dispatch,
    private readonly history: History,
  ) {}

  *claim(place: PlaceModel, { key, count, ms }: ClaimRequest): Sliced<Answers['claim']> {
    const { model, ledger, ownership, directory } = this;
    checkOutput(place);
    const rival = model.transitions.find(({ arcs }) =>
      arcs.some((arc) => arc.place === place && arc.kind === 'take' && arc.early),
    );
    if (rival)
      throw new PetrimeshError(
        'forbidden',
        `Transition '${rival.name}' takes from '${place.name}' early, and so would take claimed tokens. Claim from a place of their own.`,
      );
    const isClaimable = (token: Token) => {
      if (token.state !== 'available' || token.tenure !== 'own') return false;
      const its = keyOf(place, token.value);
      // Not while its key moves: the move has listed the tokens to send, and would miss one that got a new id.
      return (key === undefined || its === key) && (its === null ? directory.member : ownership.holds(its));
    };
    const where = key === undefined || place.key === undefined ? [] : [[place.key, key] as const];
    const effort = new Effort();
    // Tokens that arrive meanwhile are left to the next claim, so that this one ends.
    const end = ledger.nextToken;
    let chosen: Token[] = [];
    const { size, delayed, locked } = ledger.marking.stock(place);
    let stoppedAt: number | undefined = size > delayed + locked ? -1 : undefined;
    while (chosen.length === 0 && stoppedAt !== undefined && stoppedAt < end) {
      let bytes = 0;
      stoppedAt = yield* effort.scan(ledger.marking, place, where, stoppedAt + 1, Infinity, (token) => {
        if (token.id >= end || !isClaimable(token)) return token.id >= end;
        bytes += sizeOf(token.value);
        return chosen.push(token) === count || bytes > PAGE_BYTES;
      });
      // Others may have taken some between the slices.
      chosen = chosen.flatMap(({ id }) => ledger.marking.find(place, id) ?? []).filter(isClaimable);
    }
    const first = ledger.nextToken;
    const until = Math.ceil(ledger.marking.now + ms);
    for (const token of chosen) {
      ledger.remove(token);
      ledger.put(place, token.value, until, 'own', token.origin);
    }
    return { first, until, values: chosen.map(({ value }) => value) };
  }

  /** It still counts after the claim's time, for as long as nobody else has taken one of its tokens. */
  settle(place: PlaceModel, { first, count, until, how, by }: SettleRequest): null {
    const { ledger, dispatch } = this;
    checkOutput(place);
    const { now } = ledger.marking;
    const key = `${CLAIM_PREFIX}${first}\n${count}\n${until}`;
    this.forgetOld();
    const earlier = this.settled.get(key)?.digest;
    if (earlier === how) return null;
    const tokens = Array.from({ length: count }, (_, i) => ledger.marking.find(place, first + i));
    if (!tokens.every((token) => token?.at === until && token.state !== 'locked')) {
      const cause = earlier
        ? `has had its ${earlier} already`
        : 'has ended, or its keys have moved, and its tokens are offered again; or it was settled long ago';
      throw new PetrimeshError('conflict', `The claim ${cause}. Nothing was changed. Make a new claim.`);
    }
    if (how === 'confirmation') this.history.action('confirm claim', by, { tokens: tokens as Token[] });
    for (const token of tokens as Token[]) ledger.remove(token);
    // Routed, since their keys may be leaving.
    if (how === 'release')
      dispatch.relay(
        {
          is: 'return',
          tokens: (tokens as Token[]).map(({ value, origin }) => [place.id, value, now, false, ...ifAny(origin)]),
        },
        {},
      );
    const receipt = { key, digest: how, until: now + REMEMBER_MS, peers: [] };
    this.remember(receipt);
    ledger.record([Fact.Receipt, receipt]);
    return null;
  }

  remember(receipt: StoredReceipt): void {
    this.settled.set(receipt.key, receipt);
    this.order.push(receipt);
    this.forgetOld();
  }

  snapshot(): Iterable<AnyFact> {
    return this.order.slice(this.oldest).map((receipt) => [Fact.Receipt, receipt]);
  }

  private forgetOld(): void {
    const { now } = this.ledger.marking;
    for (let receipt = this.order[this.oldest]; receipt; receipt = this.order[++this.oldest]) {
      if (receipt.until > now && this.settled.size <= MAX_REMEMBERED) break;
      this.settled.delete(receipt.key);
    }
    if (this.oldest < this.order.length / 2) return;
    this.order = this.order.slice(this.oldest);
    this.oldest = 0;
  }
}

function checkOutput({ name, output }: PlaceModel): void {
  if (!output)
    throw new PetrimeshError('forbidden', `Place '${name}' is not among the net's outputs (S12). Add it to them.`);
}
