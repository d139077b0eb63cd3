/** Generates PNML nets. */
import { Random } from '../../libs/sim/random.js';
import { range } from '../support/scratch.js';

const document = (type, parts) =>
  `<pnml><net id="n" type="http://www.pnml.org/version-2009/grammar/${type}"><page id="g">${parts.join('\n')}</page></net></pnml>`;
const label = (name, text) => `<${name}><text>${text}</text></${name}>`;
const arc = (source, target, inscription) => `<arc source="${source}" target="${target}">${inscription}</arc>`;

/** A transition is a pair of lists, of the places that it takes from and puts to. A place may be in a list many times. */
export function plainNet(marking, transitions) {
  const weighted = (places, arcOf) =>
    [...new Set(places)].map((p) => arcOf(`p${p}`, label('inscription', places.filter((q) => q === p).length)));
  return document('ptnet', [
    ...marking.map((count, p) => `<place id="p${p}">${label('initialMarking', count)}</place>`),
    ...transitions.flatMap(([takes, puts], t) => [
      `<transition id="t${t}"/>`,
      ...weighted(takes, (place, weight) => arc(place, `t${t}`, weight)),
      ...weighted(puts, (place, weight) => arc(`t${t}`, place, weight)),
    ]),
  ]);
}

/** A few loosely joined cycles, with weights and self-loops. No transition adds to the tokens, so it is bounded. */
export function randomPlainNet(seed) {
  const random = new Random(seed);
  const size = random.integer(2, 3);
  const places = size * random.integer(2, 3);
  const anyPlace = () => random.integer(0, places - 1);
  const transitions = range(places + random.integer(0, 3)).map((t) => {
    const from = t < places ? t : anyPlace();
    const to = random.chance(0.8) ? from - (from % size) + ((from + 1) % size) : anyPlace();
    const takes = random.chance(0.15) ? [from, from] : [from];
    const puts = takes.map(() => to);
    if (random.chance(0.15)) {
      takes.push(anyPlace());
      if (random.chance(0.7)) puts.push(anyPlace());
    }
    const reads = random.chance(0.3) ? range(random.integer(1, 2)).fill(anyPlace()) : [];
    return [
      [...takes, ...reads],
      [...puts, ...reads],
    ];
  });
  return plainNet(
    range(places).map((p) => (p % size === 0 ? random.integer(1, 2) : Number(random.chance(0.2)))),
    transitions,
  );
}

const op = (name, ...terms) => `<${name}>${terms.map((term) => `<subterm>${term}</subterm>`).join('')}</${name}>`;
const structure = (name, content) => `<${name}><structure>${content}</structure></${name}>`;
const sort = (id) => `<usersort declaration="${id}"/>`;
const variable = (i) => `<variable refvariable="v${i}"/>`;
const constant = (i) => `<useroperator declaration="c${i}"/>`;
const ALL = `<all>${sort('C')}</all>`;
const times = (count, term) => op('numberof', `<numberconstant value="${count}"/>`, term);
const place = (id, of, marking) =>
  `<place id="${id}">${structure('type', sort(of))}${marking ? structure('hlinitialMarking', marking) : ''}</place>`;
const transition = (id, guard) => `<transition id="${id}">${guard ? structure('condition', guard) : ''}</transition>`;
const colouredArc = (source, target, term) => arc(source, target, structure('hlinscription', term));

/** It has the sort C, its pairs CC, and variables of C. */
function symmetricNet(colours, variables, parts) {
  const constants = range(colours).map((i) => `<feconstant id="c${i}" name="${i}"/>`);
  const declarations = [
    `<namedsort id="C"><cyclicenumeration>${constants.join('')}</cyclicenumeration></namedsort>`,
    `<namedsort id="CC"><productsort>${sort('C')}${sort('C')}</productsort></namedsort>`,
    ...range(variables).map((i) => `<variabledecl id="v${i}">${sort('C')}</variabledecl>`),
  ];
  const declaration = structure('declaration', `<declarations>${declarations.join('')}</declarations>`);
  return document('symmetricnet', [...parts, declaration]);
}

/** Its input arcs use every kind of term. It may be unbounded. */
export function randomSymmetricNet(seed) {
  const random = new Random(seed);
  const anyConstant = () => constant(random.integer(0, 2));
  const colour = () => {
    const term = random.chance(0.8) ? variable(random.integer(0, 2)) : anyConstant();
    return random.chance(0.25) ? op(random.pick(['successor', 'predecessor']), term) : term;
  };
  const part = () => (random.chance(0.9) ? colour() : random.pick([ALL, op('add', colour(), colour())]));
  const token = (p, of) => (p % 2 === 1 ? op('tuple', of(), of()) : of());
  const bag = (p) => {
    if (random.chance(0.7)) return token(p, part);
    if (random.chance(0.3)) return times(random.integer(0, 2), token(p, part));
    return op(random.pick(['add', 'add', 'subtract']), token(p, part), token(p, part));
  };
  const test = () => op(random.pick(['equality', 'inequality', 'lessthan']), colour(), colour());
  const marking = (p) => op('add', ...range(random.integer(1, 4)).map(() => token(p, anyConstant)));
  return symmetricNet(3, 3, [
    ...range(4).map((p) => place(`p${p}`, p % 2 === 1 ? 'CC' : 'C', p < 3 && marking(p))),
    ...range(3).flatMap((t) => [
      transition(`t${t}`, random.chance(0.4) && op(random.pick(['and', 'or']), test(), test())),
      ...range(random.integer(1, 2)).flatMap(() => {
        const from = random.integer(0, 3);
        const to = random.integer(0, 3);
        return [colouredArc(`p${from}`, `t${t}`, bag(from)), colouredArc(`t${t}`, `p${to}`, token(to, colour))];
      }),
    ]),
  ]);
}

/** One token moves on by `hops` colours a step, by looking each hop up in a table. It has a variable for each hop. */
export function tableNet(colours, hops) {
  const rows = range(colours).map((i) => op('tuple', constant(i), constant((i + 1) % colours)));
  const lookUps = op('add', ...range(hops).map((i) => op('tuple', variable(i), variable(i + 1))));
  const guard = op('and', ...range(hops).map((i) => op('inequality', variable(i), variable(i + 1))));
  return symmetricNet(colours, hops + 1, [
    place('table', 'CC', op('add', ...rows)),
    place('at', 'C', constant(0)),
    transition('move', guard),
    colouredArc('table', 'move', lookUps),
    colouredArc('move', 'table', lookUps),
    colouredArc('at', 'move', variable(0)),
    colouredArc('move', 'at', variable(hops)),
  ]);
}

/** Its variables are on no input arc, so every colouring must be tried. With `refusing`, the guard lets none through. */
export function wideNet(colours, variables, refusing = false) {
  const all = range(variables).map(variable);
  return symmetricNet(colours, variables, [
    place('out', 'C'),
    transition('make', refusing && op('or', ...all.map((each) => op('inequality', each, each)))),
    colouredArc('make', 'out', op('add', ...all)),
  ]);
}
