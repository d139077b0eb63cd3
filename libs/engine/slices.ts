/** Long work, written as a generator that yields now and then so that its caller can do other things in between. */
export type Sliced<T> = Generator<void, T, void>;

const ITEMS_PER_SLICE = 1024;

/** Runs the work to its end without a pause. */
export function finish<T>(work: Sliced<T>): T {
  for (;;) {
    const next = work.next();
    if (next.done) return next.value;
  }
}

export function* forEach<T>(items: Iterable<T>, visit: (item: T) => unknown): Sliced<void> {
  let count = 0;
  for (const item of items) {
    visit(item);
    if (++count % ITEMS_PER_SLICE === 0) yield;
  }
}
