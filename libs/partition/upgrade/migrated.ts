import { DEFAULT_LIMITS } from '../../net/limits.js';
import type { Model } from '../../net/model.js';
import { Colours } from '../../net/tokens/colour.js';
import { ifAny } from '../stored/origin.js';
import type { WireToken } from '../stored/parcel.js';

/** Without limits on size, since a limit that has been lowered applies only to new tokens. */
export const storedColours = new Colours({ ...DEFAULT_LIMITS, tokenBytes: Infinity, tokenDepth: Infinity });

/** A token of a place that has a migration, as it is from now on. Undefined if it is dropped. */
export function migrated(model: Model, [id, old, at, delayed, origin]: WireToken): WireToken | undefined {
  const { to, convert } = model.migrations.get(id) ?? {};
  const value = to && convert?.(old);
  return to && value !== null ? [to.id, storedColours.admit(to, value), at, delayed, ...ifAny(origin)] : undefined;
}
