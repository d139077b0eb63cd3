import { expect, test } from 'vitest';
import { z } from 'zod';
import { jsonSchemaOf } from '../../libs/net/tokens/shape.js';
import { readTokens } from '../../services/cli/commands/operate/token-files.js';
import { unknownFields } from '../../services/cli/commands/operate/unknown-fields.js';

const FIELDS = Object.entries({ id: 'string', n: 'number', ok: 'boolean' }).map(([name, type]) => ({
  name,
  type,
  required: name !== 'ok',
}));
const TOKENS = [
  { id: '007', n: 1.5, ok: true },
  { id: 'é, "x"', n: -2 },
];
const CSV = 'id,n,ok\n007,1.5,true\n"é, ""x""",-2,\n';
const read = (content, name = 'stdin') => readTokens(name, Buffer.from(content), FIELDS).tokens;

test('JSON, JSON Lines and CSV give the same tokens, however they are saved', () => {
  const sheets = [
    CSV,
    CSV.replace('id,n,ok', ' ID,N,Ok ').replace('true', 'TRUE'),
    'id, n, ok\n007, 1.5, true\n "é, ""x""", -2, ',
    'id;n;ok\n007;1,5;true\n"é, ""x""";-2;',
    'sep=;\nid;n;ok\n007;1.5;true\n"é, ""x""";-2;',
    'id\tn\tok\t\n007\t1.5\ttrue\t\n"é, ""x"""\t-2\t\t\n\t\t\t',
  ];
  for (const text of [
    ...sheets,
    JSON.stringify(TOKENS, null, 2),
    TOKENS.map((token) => JSON.stringify(token)).join('\n'),
  ]) {
    const endings = ['\n', '\r\n', '\r', '\n\n'].map((ending) => text.replaceAll('\n', ending));
    for (const saved of [...endings, `\ufeff${text}`, Buffer.from(`\ufeff${text}`, 'utf16le')])
      expect(read(saved)).toEqual(TOKENS);
  }
});

test.each([
  ['id;n\na;1.234,5', /'n' in line 2 is no number such as 1234.5/],
  ['id;n\na;1,234', /'n' in line 2 may mark thousands or decimals/],
  ['{"id":"a",}\n{"id":"b"}', /: line 1 is not JSON/],
  ['[\n{"id":"a"},\n{"id":"b",}\n]', /broken in line 3/],
  ['id,n\na,1,5', /the cells of line 2 do not match/],
  ['id,n\na,12345678901234567890', /more digits/],
  ['{"id":"12345678901234567891"}\n{"n":12345678901234567891}', /a number in line 2 has more digits/],
  ['[\n{"n":-1e999}]', /a number in line 2 has more digits/],
  ['id;n\na;1.234', /'n' in line 2 may mark thousands/],
  ['id,count\na,1', /has 'count'. They are: 'id', 'n', 'ok'/],
  ['id,ID\na,b', /two columns for 'id'/],
  ['id,n\n"a,1', /quotation mark/],
  ['id,n\n', /holds no token/],
  ['{"id":"a"}\n{"id":hunter2}', /: line 2 is not JSON\. Nothing/],
  [Buffer.from(CSV, 'latin1'), /not UTF-8/],
])('%j is refused', (content, message) => {
  expect(() => read(content)).toThrow(message);
});

test('fields that the colour would drop are found at any depth, and those that it keeps are not', () => {
  const Order = z.object({
    lines: z.array(z.object({ qty: z.number().optional() })).nullish(),
    pay: z
      .union([z.object({ by: z.literal('card'), pin: z.string() }), z.object({ by: z.literal('cash') })])
      .optional(),
    notes: z.record(z.string(), z.any()).optional(),
    get parent() {
      return Order.optional();
    },
  });
  const tokens = [
    { lines: [{ qty: 1 }], pay: { by: 'card', pin: '1' }, notes: { any: { thing: 1 } } },
    { urgnet: true, lines: [{}, { qyt: 1 }], pay: { by: 'cash', pin: '1' } },
    { urgnet: true, parent: { constructor: 1 } },
  ];
  expect([...unknownFields(tokens, jsonSchemaOf(Order))]).toEqual([
    ['urgnet', 1],
    ['lines[].qyt', 1],
    ['pay.pin', 1],
    ['parent.constructor', 2],
  ]);
});
