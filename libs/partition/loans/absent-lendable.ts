import { type DiskPlace, matches } from '../../engine/disk/disk-place.js';
import { END, earlier, idPosition, prefixOf, START } from '../../engine/disk/keys.js';
import { BY_ID, type Lookup, nearestLookup } from '../../engine/disk/table-layout.js';
import type { Token } from '../../engine/token.js';
import type { Value } from '../../net/model.js';
import type { Where } from '../messaging/messages.js';

/** Rows looked at in one step. Some may be delayed, or no index may have all of a watch's fields. */
const MAX_LOOKED_AT = 1024;

/** The tokens of a disk place that a watch asks for and that are not in memory. Loading one shows it to the lender. */
export class AbsentLendable {
  /** None of them comes before this position. */
  private from = START;
  private readonly probe: Value;
  private readonly lookup: Lookup;

  constructor(
    private readonly disk: DiskPlace,
    where: Where,
    private readonly early: boolean,
  ) {
    this.probe = Object.fromEntries(where);
    this.lookup = nearestLookup(disk.layout, Object.keys(this.probe));
  }

  get mayExist(): boolean {
    return this.from !== END;
  }

  load(most: number): void {
    const { disk, lookup, probe, from } = this;
    if (!this.mayExist || most <= 0) return;
    this.from = END;
    let loaded = 0;
    let looked = 0;
    for (const listed of disk.scan(lookup.index, prefixOf(lookup.fields, probe), from, most + 1)) {
      if (loaded === most || looked++ === MAX_LOOKED_AT) {
        this.from = listed.position;
        return;
      }
      if (!this.early && disk.isDelayed(listed)) continue;
      const row = listed.read();
      if (matches(row.value, probe) && disk.load(disk.tokenOf(row))) loaded++;
    }
  }

  unloading(token: Token): void {
    const { disk, lookup } = this;
    const rest = disk.layout.indexes[lookup.index]?.slice(lookup.fields.length) ?? [];
    const position =
      lookup.index === BY_ID ? idPosition(token.id) : prefixOf(rest, token.value) + disk.positionOf(token);
    this.from = earlier(this.from, position);
  }
}
