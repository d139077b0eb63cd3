import { type Field, type Frozen, type Place, type Subnet, subnet, transition } from 'petrimesh';
import { type AnyPlace, Checks, nothing, sameAs } from './common.js';

/** Above the other parts' transitions, so that none passes a cancelled token on. */
const FIRST = { priority: 2e9 };

type CancellationOptions<C, T, U, Made> = {
  /** Its tokens stay, so that work which arrives later is cancelled too. Give it a `ttl`. */
  by: Place<C>;
  /** The fields in which a cancelled token equals one of `by`. By default, the key. */
  on?: readonly Field<NoInfer<C>>[];
  from: readonly Place<T>[];
} & ({ to?: Place<NoInfer<T>>; as?: undefined } | { to: Place<U>; as: (token: Frozen<T>) => Made });

/** Removes a request from whichever of these places it waits in, delayed or not. `.cancelledBy` does that for one that runs. */
export function cancellation<C, T, U, const Made extends Frozen<U>>(
  name: string,
  options: CancellationOptions<C, T, U, Made>,
): Subnet {
  const checks = new Checks(`Cancellation '${name}'`, options, ['by', 'on', 'from', 'to', 'as']);
  const by = checks.place('by', options.by);
  const { on = by.key === undefined ? [] : [by.key], as = (token: unknown) => token } = options;
  checks.that(Array.isArray(on) && on.length > 0, 'it would cancel everything. Give by a key, or list fields in on.');
  checks.that(Array.isArray(options.from), 'from must be a list of places.');
  for (const { name, key } of options.from.map((each) => checks.place('each of from', each)))
    checks.that(
      key === undefined || key === by.key || on.includes(key as never),
      `'${name}' is keyed by '${key}', so a token of by must name that key. Give its colour the field '${key}', and list that in on.`,
    );
  const to = options.to && checks.place('to', options.to);
  return subnet(name, () => ({
    transitions: options.from.map((each) => {
      const taking = transition(each.name, FIRST)
        .read('cancel', by)
        .take('token', each as AnyPlace, { ...sameAs('cancel', on), early: true });
      return to
        ? taking.put({ to }, ({ token }) => ({ to: as(token as never) as typeof token }))
        : taking.put({}, nothing);
    }),
  }));
}
