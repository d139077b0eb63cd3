/** Holds a simulated cluster's history to what was committed. */
import assert from 'node:assert/strict';

async function entriesOf(client, query) {
  const entries = [];
  for (let cursor = 'start'; cursor !== null; ) {
    const page = await client.history({ ...query, cursor });
    if (page.missing.length > 0) return entriesOf(client, query);
    entries.push(...page.entries);
    cursor = page.next;
  }
  return entries;
}

const idsOf = (entries) => entries.map(({ firing }) => firing).sort();

export async function checkHistory(clients, models, notes, keys) {
  const lists = [];
  for (const client of clients) lists.push(await entriesOf(client, { all: true, limit: 50 }));
  const all = lists.flat();
  const resumed = new Set(notes.filter(({ transition }) => transition?.endsWith('.again')).map(({ firing }) => firing));
  const finished = idsOf(notes.filter(({ is, firing }) => is === 'finish' && !resumed.has(firing)));
  assert.deepEqual(
    idsOf(all.filter(({ is, incident }) => is === 'firing' && !incident)),
    finished,
    'the history has other firings than were committed',
  );
  assert.equal(all.filter(({ is }) => is === 'put').length, notes.filter(({ is }) => is === 'accept').length);

  const byId = new Map(all.map((entry) => [entry.firing, entry]));
  const initial = new Set(models.flatMap((model) => model.initial.map(({ place }) => place.name)));
  const ofParts = (place) => place.includes('.');
  for (const { place, value, madeBy } of all.flatMap(({ taken }) => taken).filter(({ place }) => !ofParts(place))) {
    const isMade = byId
      .get(madeBy)
      ?.put.some((token) => token.place === place && JSON.stringify(token.value) === JSON.stringify(value));
    assert.ok(
      madeBy === null ? initial.has(place) : isMade,
      `${place} ${JSON.stringify(value)} was not made by ${madeBy}`,
    );
  }

  const [client] = clients;
  for (const key of models.length === 1 ? keys.slice(0, 3) : []) {
    const expected = all.filter(
      (entry) => entry.key === key || [...entry.taken, ...entry.put].some((token) => token.key === key),
    );
    assert.deepEqual(
      idsOf(await entriesOf(client, { key, all: true, limit: 7 })),
      idsOf(expected),
      `key ${key} has other entries`,
    );
  }
  for (const { firing } of lists[0].slice(0, 2)) {
    const expected = all.filter(({ is, taken }) => is !== 'action' && taken.some(({ madeBy }) => madeBy === firing));
    assert.deepEqual(idsOf(await entriesOf(client, { causedBy: firing, all: true })), idsOf(expected));
  }
}
