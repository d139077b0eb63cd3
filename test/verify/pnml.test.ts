import { verifyPnml } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';

const document = (type, body) =>
  `<?xml version="1.0"?>\n<pnml>\n<net id="n" type="http://www.pnml.org/version-2009/grammar/${type}">\n<page id="g">\n${body}\n</page></net></pnml>`;
const label = (name, text) => `<${name}><text>${text}</text></${name}>`;
const plainPlace = (id, tokens = 0) => `<place id="${id}">${label('initialMarking', tokens)}</place>`;
const plainArc = (source, target, more = '') =>
  `<arc id="${source}${target}" source="${source}" target="${target}">${more}</arc>`;
const PLAIN = document(
  'ptnet',
  [
    plainPlace('größe', 5),
    plainPlace('b'),
    '<transition id="t"/>',
    plainArc('größe', 't', label('inscription', 2)),
    plainArc('t', 'b'),
  ].join('\n'),
);

const op = (name, ...terms) =>
  `<${name}>${terms.map((term) => `<subterm>${term}</subterm>`).join('')}</${name.split(' ')[0]}>`;
const structure = (name, content) => `<${name}><structure>${content}</structure></${name}>`;
const [sort, constant] = ['usersort', 'useroperator'].map((name) => (id) => `<${name} declaration="${id}"/>`);
const [x, y, i] = ['x', 'y', 'i'].map((id) => `<variable refvariable="${id}"/>`);
const all = (id) => `<all>${sort(id)}</all>`;
const times = (count, ...terms) =>
  op('numberof', `<numberconstant value="${count}"><positive/></numberconstant>`, ...terms);
const integer = (value) =>
  `<finiteintrangeconstant value="${value}"><finiteintrange start="3" end="6"/></finiteintrangeconstant>`;
const DECLARATIONS = structure(
  'declaration',
  `<declarations>
  <variabledecl id="x" name="x">${sort('C')}</variabledecl><variabledecl id="y" name="y">${sort('C')}</variabledecl>
  <variabledecl id="i" name="i">${sort('I')}</variabledecl>
  <namedsort id="CI" name="CI"><productsort>${sort('C')}${sort('I')}</productsort></namedsort>
  <namedsort id="C" name="C"><finiteenumeration>${['a', 'b', 'c'].map((id) => `<feconstant id="${id}" name="${id}"/>`).join('')}</finiteenumeration></namedsort>
  <namedsort id="I" name="I"><finiteintrange start="3" end="6"/></namedsort>
  <partition id="P" name="P">${sort('C')}<partitionelement id="low">${constant('a')}${constant('b')}</partitionelement>
  <partitionelement id="high">${constant('c')}</partitionelement></partition></declarations>`,
);

/** One firing, for each binding that passes the guard, puts `output` to a place of the sort. */
function symmetric({ guard, output = x, of = 'C' }) {
  return document(
    'symmetricnet',
    `${plainPlace('go', 1)}<place id="out">${structure('type', sort(of))}</place>${plainArc('go', 't')}
    <transition id="t">${guard ? structure('condition', guard) : ''}</transition>
    ${plainArc('t', 'out', structure('hlinscription', output))}${DECLARATIONS}`,
  );
}

test('a place/transition net, with its trace', async () => {
  expect(await verifyPnml(PLAIN)).toMatchObject({
    ...{ states: 3, edges: 2, deadlock: true, live: false, homeMarkings: 1, bounds: { places: { größe: 5, b: 2 } } },
    violations: [{ trace: [{ transition: 't' }, { transition: 't' }], marking: { größe: ['1'], b: ['2'] } }],
  });
});

test.each([
  ['a BOM, CRLF and blank lines', Buffer.from(`\ufeff\r\n\r\n${PLAIN.replaceAll('\n', '\r\n\r\n')}`)],
  ['UTF-16', Buffer.from(`\ufeff${PLAIN}`, 'utf16le')],
  ['Latin-1', Buffer.from(PLAIN.replace('?>', ' encoding="ISO-8859-1"?>'), 'latin1')],
  ['a namespace prefix', PLAIN.replace(/<(\/?)(\w)/g, '<$1p:$2')],
  ['spaces round its numbers', PLAIN.replace('>5<', '>\n 5 <')],
  [
    'an inner page and a reference',
    PLAIN.replace(plainArc('t', 'b'), `<page id="h"><referencePlace id="r" ref="b"/>${plainArc('t', 'r')}</page>`),
  ],
  ['a block for one tool', PLAIN.replace('<transition', '<toolspecific><place id="b"/></toolspecific><transition')],
])('the same with %s', async (_, source) => {
  expect(await verifyPnml(source)).toMatchObject({ states: 3, bounds: { places: { größe: 5, b: 2 } } });
});

test('a count may grow far beyond the bits that it began with', async () => {
  const report = await verifyPnml(
    PLAIN.replace('>5<', '>3000<').replace(plainArc('t', 'b'), plainArc('t', 'b', label('inscription', 1_000_000))),
  );
  expect(report).toMatchObject({ complete: true, states: 1501, bounds: { places: { b: 1.5e9 } } });
  const overflowing = PLAIN.replace(plainArc('t', 'b'), plainArc('t', 'b', label('inscription', 2e9)));
  expect(await verifyPnml(overflowing)).toMatchObject({
    complete: false,
    limit: expect.stringMatching(/equal tokens/),
  });
});

describe('a symmetric net', () => {
  test.each([
    ['no guard', undefined, 3],
    ['not', op('not', op('equality', x, constant('a'))), 2],
    ['imply', op('imply', op('lessthan', x, y), op('equality', x, constant('b'))), 7],
    [
      'or',
      op('or', op('equality', x, y), op('equality', op('successor', x), y), '<booleanconstant value="false"/>'),
      6,
    ],
    [
      'integers',
      op('and', op('greaterthanorequal', i, integer(5)), op('equality', x, op('predecessor', constant('a')))),
      2,
    ],
    ['tuples', op('inequality', op('tuple', x, i), op('tuple', constant('a'), integer(3))), 11],
    ['a partition', op('equality', op('partitionelementof refpartition="P"', x), constant('low')), 2],
    ['an element of a partition', op('inequality', x, constant('low')), 1],
  ])('has the bindings of a guard with %s', async (_, guard, edges) => {
    expect((await verifyPnml(symmetric({ guard }))).edges).toBe(edges);
  });

  test.each([
    [op('subtract', times(2, all('C')), constant('a'), times(5, constant('b'))), 'C', ['a', '2 × c']],
    [times(2, constant('a'), constant('c')), 'C', ['2 × a', '2 × c']],
    [op('add', constant('low'), `<empty>${sort('C')}</empty>`), 'C', ['a', 'b']],
    [op('tuple', op('add', constant('a'), constant('c')), integer(4)), 'CI', ['(a, 4)', '(c, 4)']],
  ])('puts what an inscription says, case %#', async (output, of, tokens) => {
    expect((await verifyPnml(symmetric({ output, of }))).violations[0].marking).toEqual({ out: tokens });
  });
});

test.each([
  [PLAIN.replace('</place>', '</plaice>'), /^Line 5: the XML is broken/],
  [PLAIN.slice(0, -20), /^Line 10: the XML is broken \(unclosed tag/],
  ['', /^Line 1: the XML is broken/],
  [
    PLAIN.replace('<pnml>', '<!DOCTYPE pnml [\n<!ENTITY a "aa">\n<!ENTITY b "&a;&a;">]><pnml>'),
    /^Line 3: it declares an entity/,
  ],
  [PLAIN.replace('>5<', '>&five;<'), /^Line 5: the XML is broken \(undefined entity/],
  [PLAIN.replace('ptnet', 'timednet'), /^Line 3: the net type .*timednet' is not supported/],
  [PLAIN.replace('>5<', '>-1<'), /^Line 5: '-1' must be a whole number from 0/],
  [PLAIN.replace('id="b"', 'id="t"'), /^Line 7: the id 't' is used twice/],
  [PLAIN.replace('target="b"', 'target="c"'), /^Line 9: there is no place or transition 'c'/],
  [PLAIN.replace('source="t"', 'weight="2" source="t"'), /^Line 9: the attribute 'weight' is not PNML/],
  [PLAIN.replace('source="t"', 'source="b"'), /^Line 9: an arc must join a place and a transition/],
  [PLAIN.replace('<inscription>', '<type value="inhibitor"/><inscription>'), /^Line 8: an arc of type 'inhibitor'/],
  [
    PLAIN.replace('<transition id="t"/>', '<transition id="t">\n<priority\n/></transition>'),
    /^Line 8: <priority> is not supported/,
  ],
  [PLAIN.replace('<transition', `${'<page>'.repeat(2000)}<transition`), /^Line 7: elements are nested deeper/],
  [symmetric({ guard: op('contains', all('C'), x) }), /^Line 6: <contains> is not supported/],
  [symmetric({ output: i }), /^Line 7: <variable> is of 3..6, where one of 'C' is needed/],
  [symmetric({ output: constant('z') }), /^Line 7: no constant 'z' is declared/],
  [symmetric({}).replace('<finiteintrange start="3" end="6"/>', '<integer/>'), /^Line 12: <integer> is not supported/],
  [
    symmetric({}).replace('<productsort>', `<productsort>${sort('CI')}`),
    /^Line 10: the sort 'CI' is defined by itself/,
  ],
])('what cannot be read is named with its line, case %#', async (source, message) => {
  await expect(verifyPnml(source)).rejects.toMatchObject({ code: 'input', message: expect.stringMatching(message) });
});
