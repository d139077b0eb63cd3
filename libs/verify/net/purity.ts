/** The verifier calls each function of a net once for a binding, and remembers the result. That is sound only if it is pure. */

export class Impure extends Error {}

/** About ten years, and no whole number of any unit. */
const SHIFT_MS = 321_987_654_321;

/**
 * Calls twice. Throws `Impure` if the call reads a clock or a random number, or if its results differ. Libraries often
 * read the clock to no effect, so for them the second call has another time, and only the results count.
 */
export function purely<T>(what: string, call: () => T, same: (a: T, b: T) => boolean = Object.is): T {
  const { result, source, isInLibrary } = watched(call);
  if (source && !isInLibrary) throw new Impure(`${what} calls ${source}`);
  if (same(result, source ? watched(call, SHIFT_MS).result : call())) return result;
  throw new Impure(
    source ? `${what} calls ${source} through a library` : `${what} gives different results for the same tokens`,
  );
}

/** Also names a clock or a source of random numbers that the call has read. The globals are replaced only meanwhile. */
export function watched<T>(
  call: () => T,
  shiftMs = 0,
): { result: T; source: string | undefined; isInLibrary: boolean } {
  const seen = { source: undefined as string | undefined, isInLibrary: true };
  const { now } = Date;
  const note = (source: string) => {
    // The lines are the message, this function, the proxy's trap, and then its caller.
    const isInLibrary = new Error().stack?.split('\n')[3]?.includes('node_modules') === true;
    if (seen.isInLibrary) Object.assign(seen, { source, isInLibrary });
  };
  const spied = (name: string, original: object) =>
    new Proxy(original as () => unknown, {
      apply(target, self, args) {
        note(`${name}()`);
        return target === now ? now() + shiftMs : Reflect.apply(target, self, args);
      },
      construct(target, args, kind) {
        if (args.length === 0) note(`new ${name}()`);
        return Reflect.construct(target, args.length === 0 ? [now() + shiftMs] : args, kind);
      },
    });
  const spies: readonly [object, string, string][] = [
    [Date, 'now', 'Date.now'],
    [globalThis, 'Date', 'Date'],
    [Math, 'random', 'Math.random'],
    [Object.getPrototypeOf(performance), 'now', 'performance.now'],
    [process.hrtime, 'bigint', 'process.hrtime.bigint'],
    [process, 'hrtime', 'process.hrtime'],
  ];
  const originals = spies.map(([owner, field]) => Reflect.get(owner, field) as object);
  for (const [i, [owner, field, name]] of spies.entries()) Reflect.set(owner, field, spied(name, originals[i]!));
  try {
    const result = call();
    return { result, ...seen };
  } finally {
    for (const [i, [owner, field]] of spies.entries()) Reflect.set(owner, field, originals[i]);
  }
}
