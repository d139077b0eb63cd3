/** What is known of colours from several libraries, and data on its way to them. */
import { net, place, transition } from 'petrimesh';
import { connect } from 'petrimesh/client';
import * as v from 'valibot';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { modelOf } from '../../libs/net/net.js';
import { shapeOfColour } from '../../libs/net/tokens/shape.js';
import { checkModel } from '../../libs/verify/check/check.js';
import { readTokens } from '../../services/cli/commands/operate/token-files.js';
import { Command, ROOT } from '../support/command.js';
import { served } from '../support/gateway.js';

const LIBRARIES = Object.entries({ zod: z, 'zod mini': mini, valibot: v });

test.each(LIBRARIES)('%s: a join on a nested or unknown field is refused at definition', (_, { object, string }) => {
  const orders = place('orders', object({ line: object({ sku: string() }), 'a.b': string() }));
  const stock = place('stock', object({ sku: string() }));
  const joined = (sku) => () =>
    net('n', {
      transitions: [
        transition('t')
          .take('order', orders)
          .take('item', stock, { on: { sku } })
          .put({}, () => ({})),
      ],
    });
  expect(joined('order.line.sku')).toThrow(
    /Transition 't', arc take\('item', stock\): 'line.sku' is inside the field 'line' of 'orders'/,
  );
  expect(joined('order.a.b')).not.toThrow();
  expect(() => net('n', { transitions: [], inputs: [place('p', orders.colour, { key: 'line.sku' })] })).toThrow(
    /Place 'p': 'line.sku' is inside/,
  );
});

test.each(LIBRARIES)(
  '%s: a Date or bigint in a colour gets a warning at definition and in check',
  (_, { object, array, date, bigint, optional }) => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const events = place('events', object({ at: optional(date()), lines: array(object({ cents: bigint() })) }));
    const expected = [/Place 'events' .* field 'at' may be a Date/, /field 'lines.cents' may be a bigint/];
    expect(warn.mock.calls.map(([message]) => message)).toEqual(expected);
    const { warnings } = checkModel(modelOf(net('n', { transitions: [], inputs: [events], outputs: [events] })));
    expect(warnings.map(({ message }) => message)).toEqual(expected);
  },
);

test.each(LIBRARIES)(
  '%s: CSV fills nullable fields and unions',
  (_, { object, string, number, boolean, nullable, optional, union, literal }) => {
    const read = (colour, text) => readTokens('x.csv', Buffer.from(text), shapeOfColour(colour).fields).tokens;
    const Row = object({
      zip: string(),
      note: nullable(string()),
      ok: nullable(boolean()),
      n: optional(number()),
      id: union([string(), number()]),
    });
    expect(read(Row, 'ZIP,note,ok,n,id\n123,456,TRUE,1.5,007\n007,,,,8\n')).toEqual([
      { zip: '123', note: '456', ok: true, n: 1.5, id: '007' },
      { zip: '007', note: null, ok: null, id: 8 },
    ]);
    const Either = union([
      object({ kind: literal('sms'), phone: string() }),
      object({ kind: literal('wait'), ms: number() }),
    ]);
    expect(read(Either, 'kind,phone,ms\nsms,5551234,\nwait,,250\n')).toEqual([
      { kind: 'sms', phone: '5551234' },
      { kind: 'wait', ms: 250 },
    ]);
  },
);

test('the client sends a Buffer as bytes, leaves defaults to the colour, and refuses what JSON would lose', async () => {
  const files = place('files', z.object({ body: z.instanceof(Uint8Array), size: z.number().nullable().default(0) }));
  const subject = net('n', { transitions: [], inputs: [files] });
  const remote = connect(subject, { url: (await served(subject)).url });
  await remote.put(files, [{ body: Buffer.from('abc') }]);
  await expect(remote.put(files, [{ body: Buffer.from(''), size: Number.NaN }])).rejects.toThrow(
    /Field 'size' of a token is NaN/,
  );
  expect(await remote.values(files)).toEqual([{ body: new Uint8Array([97, 98, 99]), size: 0 }]);
});

test("strings keep a leading U+FEFF without msgpackr's addon", async () => {
  const script = `const { encode, decode } = await import('${ROOT}dist/libs/partition/stored/codec.js');
    const texts = [0, 10, 40, 100, 300, 70000].flatMap((n) => ['\\ufeff' + 'é'.repeat(n), 'a'.repeat(n), '🐢'.repeat(n)]);
    console.log(JSON.stringify(decode(encode({ texts })).texts.map((text, i) => text === texts[i])));`;
  const options = { program: [process.execPath], env: { MSGPACKR_NATIVE_ACCELERATION_DISABLED: 'true' } };
  expect((await new Command(['--input-type=module', '-e', script], options).ended).json).toEqual(Array(18).fill(true));
});

test('a request whose headers are too large gets a problem document', async () => {
  const { url } = await served(net('n', { transitions: [] }));
  const response = await fetch(`${url}/v1/nets`, { headers: { cookie: 'x'.repeat(20_000) } });
  expect(response.headers.get('content-type')).toBe('application/problem+json');
  expect(await response.json()).toMatchObject({ status: 431, detail: /Shorten them/ });
});

test.each(LIBRARIES)(
  '%s: in CSV, the variant of a row decides the type of a field',
  (_, { object, string, number, union, literal }) => {
    const Either = union([object({ t: literal('n'), x: number() }), object({ t: literal('s'), x: string() })]);
    expect(readTokens('x.csv', Buffer.from('t,x\nn,5\ns,5\n'), shapeOfColour(Either).fields).tokens).toEqual([
      { t: 'n', x: 5 },
      { t: 's', x: '5' },
    ]);
  },
);

test.each(LIBRARIES)('%s: an instance of Date and a literal bigint get the warning too', (_, library) => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  place('events', library.object({ at: (library.instanceof ?? library.instance)(Date), n: library.literal(1n) }));
  expect(warn.mock.calls.map(([message]) => message)).toEqual([/'at' may be a Date/, /'n' may be a bigint/]);
});
