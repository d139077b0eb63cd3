import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { net, place } from 'petrimesh';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';

const anything = place('anything', z.object({ data: z.unknown() }));
const holding = (each, limits = {}) => new Driven(net('n', { transitions: [], inputs: [each] }), { limits });

describe('S1: a token reads back from the log exactly as it was, or is refused', () => {
  test('for any data', () => {
    const awkward = fc.constantFrom(
      'constructor',
      'toJSON',
      'hasOwnProperty',
      '__proto__',
      'length',
      '0',
      '',
      '\ufeffa',
    );
    const text = fc.oneof(
      awkward,
      fc.string({ unit: 'binary', size: 'medium' }),
      awkward.map((word) => word.repeat(40)),
    );
    const values = [text, fc.double(), fc.maxSafeInteger(), fc.boolean(), fc.constant(null), fc.uint8Array()];
    let kept = 0;
    const property = fc.property(
      fc.array(fc.anything({ key: text, values, maxDepth: 3 }), { maxLength: 4 }),
      (items) => {
        const driven = holding(anything);
        const tokens = items.map((data) => ({ data }));
        try {
          driven.put(anything, ...tokens);
        } catch (error) {
          expect(error.message).toMatch(
            /Place 'anything' refuses a token: field 'data[\s\S]*(-0|finite|under that name)/,
          );
          expect(driven.values(anything)).toEqual([]);
          return;
        }
        kept += tokens.length;
        const before = driven.values(anything);
        const after = driven.restart().values(anything);
        expect(isDeepStrictEqual(before, tokens)).toBe(true);
        expect(isDeepStrictEqual(after, tokens)).toBe(true);
        expect(JSON.stringify(after)).toBe(JSON.stringify(before));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 1500 });
    expect(kept).toBeGreaterThan(500);
  });

  const cyclic = {};
  cyclic.again = cyclic;
  let folded = ['x'.repeat(1000)];
  for (let i = 0; i < 40; i++) folded = [folded, folded];
  test.each(
    [
      [new Date(0), /field 'data' is a Date/],
      [{ list: [1, new Set()] }, /field 'data.list\[1\]' is a Set/],
      [[undefined], /field 'data\[0\]' is undefined/],
      [1n, /is a bigint/],
      [() => {}, /is a function/],
      [Number.NaN, /is NaN/],
      [-0, /is -0/],
      ['\ud800', /half of a surrogate pair/],
      [JSON.parse('{"__proto__":1}'), /field 'data.__proto__' cannot be stored/],
      [cyclic, /cyclic, or nested deeper than the limit tokenDepth \(64\)/],
      [folded, /limit tokenBytes/],
    ].map(([data, message]) => ({ message, make: () => data })),
  )('refusing with $message', ({ make, message }) => {
    expect(() => holding(anything).put(anything, { data: make() })).toThrow(message);
  });
});

describe('S1: a colour', () => {
  test('stores its output, frozen and apart from what the caller holds', () => {
    const notes = place(
      'notes',
      z.object({
        text: z.string().trim(),
        tags: z.unknown(),
        size: z.number().default(1),
        gone: z.string().optional(),
      }),
    );
    const driven = holding(notes);
    const given = { text: ' hi ', tags: ['a'], extra: true, gone: undefined };
    driven.put(notes, given);
    given.tags.push('b');
    for (const [value] of [driven.values(notes), driven.restart().values(notes)]) {
      expect(value).toStrictEqual({ text: 'hi', tags: ['a'], size: 1 });
      expect(() => value.tags.push('c')).toThrow(TypeError);
    }
  });

  test.each([
    [z.object({ n: z.number().transform((n) => n + 1) }), /field 'n' is changed by the colour each time/],
    [z.object({ n: z.number().transform(String) }), /field 'n' .*does not pass twice/],
    [z.object({ n: z.number().refine(async () => true) }), /asynchronous/],
    [z.object({ n: z.string() }), /Token 1 of 1: Place 'p' refuses a token: field 'n' does not fit the colour/],
  ])('must be stable and synchronous (%#)', (colour, message) => {
    const p = place('p', colour);
    expect(() => holding(p).put(p, { n: 1 })).toThrow(message);
  });

  test('must accept what is stored, which for a Buffer is a Uint8Array', () => {
    const p = place('p', z.object({ body: z.instanceof(Buffer) }));
    expect(() => holding(p).put(p, { body: Buffer.from('x') })).toThrow(/field 'body' .*does not pass twice/);
  });

  test('cannot leave a key without a value', () => {
    const p = place('p', z.object({ id: z.string().optional() }), { key: 'id' });
    expect(() => holding(p).put(p, {})).toThrow(/field 'id' is used by a key/);
  });
});
