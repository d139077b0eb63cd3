/** Two parts that keep only the latest of a key's tokens. */
import { after, type Duration, type Field, type Place, place, type Subnet, subnet, transition } from 'petrimesh';
import { type AnyPlace, Checks, EARLY, sameAs } from './common.js';

interface Ports<T> {
  from: Place<T>;
  to: Place<NoInfer<T>>;
  /** Fields that tell apart tokens of one key. By default all of a key's tokens count as the same. */
  by?: readonly Field<NoInfer<T>>[];
}

/** A place with the latest token from `from`, which can be taken once no other has come for `quietMs`. */
function latestOf(from: AnyPlace, by: readonly string[], quietMs: number) {
  const latest = place('latest', from.colour, { key: from.key, unique: by });
  const transitions = [
    transition('keep', EARLY)
      .take('token', from)
      .unless(latest, sameAs('token', by))
      .put({ latest }, ({ token }) => ({ latest: after(quietMs, token) })),
    transition('replace', EARLY)
      .take('token', from)
      .take('old', latest, { ...sameAs('token', by), early: true })
      .put({ latest }, ({ token }) => ({ latest: after(quietMs, token) })),
  ];
  return { latest, transitions };
}

/** Passes a key's last token on, once it has had no other for `quiet`. */
export function debounce<T>(
  name: string,
  options: Ports<T> & { quiet: Duration },
): Subnet & { readonly latest: Place<T> } {
  const checks = new Checks(`Debounce '${name}'`, options, ['from', 'to', 'by', 'quiet']);
  const [from, to] = [checks.place('from', options.from), checks.place('to', options.to)];
  const quietMs = checks.duration('quiet', options.quiet);
  return subnet(name, () => {
    const { latest, transitions } = latestOf(from, options.by ?? [], quietMs);
    const pass = transition('pass')
      .take('token', latest)
      .put({ to }, ({ token }) => ({ to: token }));
    return { transitions: [...transitions, pass], latest: latest as Place<T> };
  });
}

/** Lets `to` hold one token for each key. All that come while a firing has that one lead to one more, the latest. */
export function coalesce<T>(name: string, options: Ports<T>): Subnet & { readonly latest: Place<T> } {
  const checks = new Checks(`Coalesce '${name}'`, options, ['from', 'to', 'by']);
  const [from, to] = [checks.place('from', options.from), checks.place('to', options.to)];
  checks.that(from.key === to.key, 'from and to must have the same key.');
  const { by = [] } = options;
  return subnet(name, () => {
    const { latest, transitions } = latestOf(from, by, 0);
    const pass = transition('pass', EARLY)
      .take('token', latest)
      .unless(to, sameAs('token', by))
      .put({ to }, ({ token }) => ({ to: token }));
    // No firing has the old one yet, so one run will do for both.
    const refresh = transition('refresh', EARLY)
      .take('token', latest)
      .take('old', to, sameAs('token', by))
      .put({ to }, ({ token }) => ({ to: token }));
    return { transitions: [...transitions, pass, refresh], latest: latest as Place<T> };
  });
}
