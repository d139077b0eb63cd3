/** The verifier calls each function of a net once for a binding, and remembers the result. That is sound only if it is pure. */

export class Impure extends Error {}

/** Calls twice. Throws `Impure` if the call reads a clock or a random number, or if its results differ. */
export function purely<T>(what: string, call: () => T, same: (a: T, b: T) => boolean = Object.is): T {
  const { result, source } = watched(call);
  if (source) throw new Impure(`${what} calls ${source}`);
  if (!same(result, call())) throw new Impure(`${what} gives different results for the same tokens`);
  return result;
}

/** Also names a clock or a source of random numbers that the call has read. The globals are replaced only meanwhile. */
export function watched<T>(call: () => T): { result: T; source: string | undefined } {
  let source: string | undefined;
  const spied = <F extends object>(name: string, original: F, test = (_: unknown[]) => true): F =>
    new Proxy(original, {
      apply(target, self, args) {
        source ??= `${name}()`;
        return Reflect.apply(target as () => unknown, self, args);
      },
      construct(target, args, kind) {
        if (test(args)) source ??= `new ${name}()`;
        return Reflect.construct(target as () => unknown, args, kind);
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
  for (const [i, [owner, field, name]] of spies.entries())
    Reflect.set(
      owner,
      field,
      spied(name, originals[i]!, (args) => args.length === 0),
    );
  try {
    const result = call();
    return { result, source };
  } finally {
    for (const [i, [owner, field]] of spies.entries()) Reflect.set(owner, field, originals[i]);
  }
}
