/** Merges sources that are each in order of `rankOf`. Among equals, the earlier source goes first. */
export async function* merged<T>(sources: readonly AsyncIterator<T>[], rankOf: (item: T) => number): AsyncGenerator<T> {
  const heads = await Promise.all(sources.map((source) => source.next()));
  for (;;) {
    let first = -1;
    for (const [i, head] of heads.entries())
      if (!head.done && (first < 0 || rankOf(head.value) < rankOf(heads[first]?.value))) first = i;
    if (first < 0) return;
    yield heads[first]?.value;
    heads[first] = await (sources[first] as AsyncIterator<T>).next();
  }
}
