/**
 * The search at an arc on a disk place that is not the transition's first. Its joins name a prefix, so it reads just those
 * tokens, merged with the resident ones in the place's order, and loads only the one that it binds.
 *
 * It parks nothing here, since a parked token could not be unloaded. The causes of a failure go to an earlier arc.
 */
import type { Value } from '../../net/model.js';
import type { Bucket, Group } from '../bucket.js';
import type { Heap } from '../heap.js';
import { type Bound, probeOf } from '../join-key.js';
import type { Step } from '../search/plan.js';
import { FOUND, type Search } from '../search/search-state.js';
import { tryGroup } from '../search/subsets.js';
import { type Entry, NOT_RESIDENT, type Token } from '../token.js';
import { type DiskPlace, MAX_SKIPPED, matches } from './disk-place.js';
import { END, past, prefixOf } from './keys.js';
import type { Listed } from './written-rows.js';

const MIN_COSTLY_SKIPS = 32;

/** Whether the group's first `count` tokens come before the position, so that no absent token could be among them. */
export function hasEnough(disk: DiskPlace, group: Heap | undefined, position: string, count: number): boolean {
  if (position === END) return true;
  let found = 0;
  const visit = (at: number) => {
    if (!group || found === count || at >= group.size) return;
    if (disk.positionOf((group.at(at) as Entry).token) >= position) return;
    found++;
    visit(2 * at + 1);
    visit(2 * at + 2);
  };
  visit(0);
  return found === count;
}

/** As `bindResident` in `search/candidates.ts`. */
export function bindFromDisk(search: Search, step: Step, size: number, countReads: number): number {
  const { arc } = step.index!;
  const { causes, skipped, partial } = search;
  const disk = step.disk!;
  const bit = 1 << arc.slot;
  const bucket = step.index!.bucketFor(partial.values);
  const absent = new AbsentTokens(step, bucket, partial.values);
  const need = size + partial.countOf(step.samePlaceArcs);
  if (arc.count && !hasEnough(disk, bucket.head as Group | undefined, bucket.absentFrom, need))
    return search.interrupt(() => absent.load(need));

  const firstCause = causes.length;
  const skippedBefore = skipped.length;
  let conflicts = step.sources;
  let exact = 0;
  for (;;) {
    const entry = bucket.first();
    const token = (arc.count ? undefined : absent.before(entry, partial.tokens)) ?? entry?.token;
    if (absent.mustPause) {
      skipped.restore(skippedBefore);
      return search.interrupt('next step');
    }
    if (!token) break;
    const ownCauses = causes.length;
    const failure = arc.count
      ? tryGroup(search, step, entry!.heap as Group, size, countReads)
      : search.tryToken(step, token);
    if (failure === FOUND || !(failure & bit)) {
      if (failure !== FOUND) causes.splice(firstCause, ownCauses - firstCause);
      skipped.restore(skippedBefore);
      return failure;
    }
    const perToken = !arc.count && (search.exact & bit) !== 0;
    // With no cause, a guard refused this token on its own. Guards are pure, so it need never be tried again.
    const forGood = failure === bit && perToken && causes.length === ownCauses;
    conflicts |= failure & ~bit;
    exact |= search.exact & ~bit;
    if (token !== entry?.token) absent.pass(forGood);
    else if (forGood) entry.heap!.evict(entry);
    else if (perToken) skipped.skipToken(entry);
    else skipped.skipGroup(entry.heap!);
    if (causes.length > firstCause + 64) causes.push(...new Set(causes.splice(firstCause)));
  }
  skipped.restore(skippedBefore);
  return search.exhausted(step, bucket, size, conflicts | countReads, exact | countReads);
}

/** Reads one bucket's absent tokens in order. It moves the bucket's `absentFrom` past those that need not be read again. */
class AbsentTokens {
  /** Set if it has stopped among delayed tokens. The search must then begin again, and will go on from there. */
  mustPause = false;
  private skipped = 0;
  private readonly disk: DiskPlace;
  private readonly probe: Value;
  private entries: Generator<Listed> | undefined;
  private current: { readonly token: Token; readonly position: string } | undefined;
  /** Whether every token so far could be left behind. */
  private isAtFront = true;

  constructor(
    private readonly step: Step,
    private readonly bucket: Bucket,
    bound: Bound,
  ) {
    this.disk = step.disk!;
    this.probe = probeOf(bucket.arc, bound);
  }

  /** The next absent token, if that comes before the resident one. `bound` are the tokens of the earlier arcs. */
  before(resident: Entry | undefined, bound: readonly (Token | readonly Token[])[]): Token | undefined {
    const limit = resident ? this.disk.positionOf(resident.token) : END;
    if (this.bucket.absentFrom >= limit) return undefined;
    const next = this.peek();
    if (!next || next.position >= limit) return undefined;
    // An earlier arc may have bound this very token without loading it. The search tells tokens apart by identity.
    const isSame = (other: Token) => other.position === NOT_RESIDENT && other.id === next.token.id;
    return this.step.samePlaceArcs.flatMap(({ slot }) => bound[slot] ?? []).find(isSame) ?? next.token;
  }

  pass(forGood: boolean): void {
    this.isAtFront &&= forGood;
    if (this.isAtFront) this.bucket.absentFrom = past(this.current!.position);
    this.current = undefined;
  }

  load(count: number): void {
    for (let loaded = 0; loaded < count && this.peek(count); loaded++) {
      this.disk.load(this.current!.token);
      this.pass(true);
    }
  }

  private peek(expected = 1): AbsentTokens['current'] {
    const { disk, bucket, probe } = this;
    const { index, fields } = this.step.lookup!;
    this.entries ??= disk.scan(index, prefixOf(fields, probe), bucket.absentFrom, expected);
    while (!this.current) {
      const { value: listed } = this.entries.next();
      if (this.isAtFront) bucket.absentFrom = listed?.position ?? END;
      if (!listed) return undefined;
      if (!bucket.arc.early && disk.isDelayed(listed)) {
        if (++this.skipped > MIN_COSTLY_SKIPS) bucket.isCostly = true;
        this.mustPause = this.isAtFront && this.skipped > MAX_SKIPPED;
        if (this.mustPause) return undefined;
        continue;
      }
      const row = listed.read();
      if (matches(row.value, probe)) this.current = { token: disk.tokenOf(row), position: listed.position };
    }
    return this.current;
  }
}
