/** The routes, through a real gateway process: in front of one embedded partition, and of three over NATS. */

import { describe, expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile } from '../support/command.js';
import { range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

async function start(flags) {
  const command = new Command([
    'run',
    netFile('desk'),
    '--port',
    0,
    '--data',
    scratch(),
    '--limit',
    'requestBytes=9000000',
    ...flags,
  ]);
  const url = await command.url();
  return { url, api: new Api(url, 'front desk/1') };
}

const AWKWARD_KEYS = ['a.b', '*', '>', '__proto__', '', '😀', '1', 1, true, 'a b&c'];

describe.each([
  [1, []],
  [3, ['--partitions', 3]],
])('on %i partition(s)', (count, flags) => {
  test('tokens are put, counted, listed by key and paged', async () => {
    const { url, api } = await start(flags);
    const notes = AWKWARD_KEYS.flatMap((key) => range(25).map((n) => ({ key, n })));
    expect(await api.put('notes', notes)).toMatchObject({ status: 200, body: { put: 250 } });
    expect((await api.values('notes', 'limit=7')).length).toBe(250);
    await api.put(
      'stamps',
      AWKWARD_KEYS.flatMap((key) => range(10).map(() => ({ key }))),
    );

    const marking = await api.rest();
    expect(marking).toMatchObject({
      status: 'finished',
      inTransit: 0,
      missing: [],
      places: { notes: 150, stamps: 0, filed: 100 },
    });
    expect(Object.values(marking.partitions).filter(({ places }) => places.notes > 0)).toHaveLength(count);
    for (const key of AWKWARD_KEYS) {
      const query = `limit=4&key=${encodeURIComponent(JSON.stringify(key))}`;
      expect(await api.values('filed', query)).toEqual(range(10).map((n) => ({ key, n })));
      expect(await api.values('notes', query)).toEqual(range(15).map((n) => ({ key, n: n + 10 })));
    }
    expect(await api.get('/places/notes/tokens?key=a.b&limit=1')).toMatchObject({
      tokens: [
        {
          id: expect.any(String),
          value: { key: 'a.b', n: 10 },
          state: 'available',
          partition: expect.stringMatching(/^p\d$/),
        },
      ],
    });
    expect(await api.values('notes', 'partition=p1')).toHaveLength(marking.partitions.p1.places.notes);
    expect((await api.get('/partitions/p1/marking')).places.notes).toEqual({
      ...{ available: marking.partitions.p1.places.notes, delayed: 0, locked: 0, archived: 0, lent: 0 },
    });
    const up = range(count).map((i) => ({
      name: `p${i + 1}`,
      up: true,
      pid: expect.any(Number),
      host: expect.any(String),
    }));
    expect(await api.get('/partitions')).toMatchObject({ epoch: 1, moving: false, partitions: up });
    expect(await (await fetch(`${url}/v1/nets`)).json()).toEqual({
      nets: ['front desk/1'],
      role: 'admin',
      hasTokens: false,
    });
    for (const path of ['/healthz', '/readyz']) expect((await fetch(url + path)).status).toBe(200);
  });

  test('a retry puts nothing twice, and tokens larger than a NATS message get through', FULL, async () => {
    const { api } = await start(flags);
    const body = { $bytes: Buffer.alloc(1_500_000, 'large').toString('base64') };
    const notes = ['a', 'b', 'c', 'd'].map((key) => ({ key, n: 0, body }));
    const answers = await Promise.all(range(3).map(() => api.put('notes', notes, 'once')));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect((await api.put('notes', notes.slice(1), 'once')).status).toBe(422);
    await api.put('stamps', [{ key: 'a' }, { key: 'b' }]);
    expect((await api.rest()).places).toMatchObject({ notes: 2, filed: 2 });
    const found = [...(await api.values('notes')), ...(await api.values('filed'))];
    expect(found.map((note) => note.body.$bytes === body.$bytes)).toEqual([true, true, true, true]);
  });

  test('a wrong request gets a problem document that names the cause, and changes nothing', async () => {
    const { api } = await start(flags);
    const good = { key: 'a', n: 1 };
    const path = '/places/notes/tokens';
    const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
    const cases = [
      [
        () => api.put('notes', [good, { key: 'b', n: 'one' }]),
        400,
        /Token 2 of 2: Place 'notes' refuses a token: field 'n'/,
      ],
      [() => api.post(path, '{"tokens":[{"key":"\\ud800","n":1}]}'), 400, /field 'key' holds half of a surrogate pair/],
      [() => api.post(path, `{"tokens":[{"key":"a","n":1,"body":${deep}}]}`), 400, /nested too deeply/],
      [() => api.post(path, '{"tokens":[{"secret":hunter2}]}'), 400, /^The body is not JSON in UTF-8[^h]*$/],
      [() => api.post(path, Buffer.from('{"tokens":[{"key":"é","n":1}]}', 'latin1')), 400, /UTF-8/],
      [() => api.post(path, [good]), 400, /a JSON object that takes tokens/],
      [() => api.post(path, '{}', { 'content-type': 'text/plain' }), 415, /Content-Type: application\/json/],
      [() => api.put('notes', [good], 'k'.repeat(300)), 400, /idempotency key must have 1 to 255/],
      [() => api.put('filed', [good]), 403, /not among the net's inputs/],
      [() => api.put('nope', [good]), 404, /no place 'nope'. Use one of: .*'notes'/],
      [() => api.call(`${path}?limit=1001`), 400, /from 1 to 1000/],
      [() => api.call(`${path}?cursor=x`), 400, /cursor is not from this list/],
      [() => api.call(`${path}?keys=a`), 400, /The query takes key/],
      [() => api.call('/partitions/p9/marking'), 404, /no partition 'p9'/],
      [() => api.call('x/marking'), 404, /no net 'front desk\/1x'. Use one of: 'front desk\/1'/],
      [() => api.call('/%E0%A4%A'), 400, /not a valid url/],
      [() => api.call('/nothing'), 404, /no such route/],
      [() => api.post('/incidents/nope/release', {}), 404, /no such incident/],
    ];
    for (const [send, status, detail] of cases) {
      const { body, headers } = await send();
      expect(body).toMatchObject({ status, title: expect.any(String), detail: expect.stringMatching(detail) });
      expect(headers.get('content-type')).toMatch(/^application\/problem\+json/);
    }
    expect(Object.values((await api.rest()).places)).toEqual([0, 0, 0]);
  });

  test('a full place answers 429, and an incident can be listed and released', FULL, async () => {
    const { api } = await start(flags);
    await api.put(
      'stamps',
      range(1000).map(() => ({ key: 'a' })),
      'fill',
    );
    await api.rest();
    // A partition learns that another is full from the first put that it sends there.
    const answers = [];
    for (const _ of range(count + 5)) answers.push(await api.put('stamps', [{ key: 'a' }], `again ${answers.length}`));
    const accepted = answers.filter(({ status }) => status === 200).length;
    const refused = answers.find(({ status }) => status !== 200);
    expect(accepted).toBeLessThan(count);
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '1']);

    await api.put('notes', [{ key: 'a', n: -1 }]);
    expect(await api.rest()).toMatchObject({ status: 'stuck', incidents: 1 });
    const [{ id, message, tokens }] = (await api.get('/incidents')).incidents;
    expect(message).toMatch(/cannot be negative/);
    await api.post(`/incidents/${id}/release`, { discard: [tokens.find(({ place }) => place === 'notes').id] });
    expect(await api.rest()).toMatchObject({ status: 'finished', places: { notes: 0, stamps: 1000 + accepted } });
  });
});
