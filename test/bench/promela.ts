/** Translates a PNML net to Promela, the language of Spin. A dead marking becomes an invalid end state. */
import { readFileSync } from 'node:fs';
import { readPnml } from '../../libs/verify/pnml/read.js';
import { unfold } from '../../libs/verify/pnml/unfold.js';
import { range } from '../support/scratch.js';

const pairs = (list) => range(list.length / 2).map((i) => list.slice(2 * i, 2 * i + 2));
const bitsFor = (bound) => 32 - Math.clz32(bound);
const proctype = (name, claims, options) =>
  `active proctype ${name}() {\n${claims.join(' ')}\ndo\n${options.map((option) => `:: ${option}\n`).join('')}od }`;

/** Each place is a global counter of up to `bound`, and each transition one indivisible step of one process. */
export function withCounters(file, bound) {
  const { counters, steps, initial } = unfold(readPnml(readFileSync(file)));
  const counts = new Map(pairs(initial));
  const options = steps.map(({ needs, changes }) => {
    const guard = pairs(needs).map(([p, n]) => `p${p} >= ${n}`);
    const effects = pairs(changes).map(([p, n]) => `p${p} = p${p} + (${n})`);
    return `d_step { ${guard.join(' && ')} -> ${effects.join('; ')} }`;
  });
  const places = counters.map((_, p) => `unsigned p${p} : ${bitsFor(bound)} = ${counts.get(p) ?? 0};`);
  return [...places, proctype('net', [], options), ''].join('\n');
}

/**
 * Spin reduces only steps on local variables, and on channels that one process alone reads (`xr`) or writes (`xs`). So
 * here a transition that shares no input place is a process, and its input places are channels. It takes and puts its
 * tokens one at a time, which keeps deadlocks, since nothing else can take them. The other transitions are as above.
 */
export function withChannels(file, bound) {
  const { counters, steps, initial } = unfold(readPnml(readFileSync(file)));
  const counts = new Map(pairs(initial));
  const needing = (p) => steps.filter(({ needs }) => pairs(needs).some(([q]) => q === p));
  const putsOf = ({ needs, changes }) => {
    const puts = new Map(pairs(needs));
    for (const [p, n] of pairs(changes)) puts.set(p, (puts.get(p) ?? 0) + n);
    return [...puts].filter(([, n]) => n > 0);
  };
  const alone = steps.filter(({ needs }) => pairs(needs).every(([p]) => needing(p).length === 1));
  const others = steps.filter((step) => !alone.includes(step));
  const channels = new Set(alone.flatMap(({ needs }) => pairs(needs).map(([p]) => p)));
  const put = ([p, n]) => (channels.has(p) ? range(n).map(() => `p${p}!0`) : [`p${p} = p${p} + ${n}`]);
  // The first marking of a channel is put by a process that writes it, so that `xs` stays true.
  const groups = [...alone.map((step) => [step]), ...(others.length > 0 ? [others] : [])];
  const writers = (p) => groups.filter((group) => group.some((step) => putsOf(step).some(([q]) => q === p)));
  const prologue = (group) => {
    const own = [...channels].filter((p) => (writers(p)[0] ?? groups[0]) === group);
    const marking = own.flatMap((p) => put([p, counts.get(p) ?? 0]));
    const claims = own.filter((p) => writers(p).length <= 1).map((p) => `xs p${p};`);
    return [...claims, ...marking.map((send) => `${send};`)];
  };
  const processes = groups.map((group, i) => {
    if (group === others) {
      const options = others.map((step) => {
        const guard = pairs(step.needs).map(([p, n]) => `p${p} >= ${n}`);
        const takes = pairs(step.needs).map(([p, n]) => `p${p} = p${p} - ${n}`);
        return `d_step { ${guard.join(' && ')} -> ${[...takes, ...putsOf(step).flatMap(put)].join('; ')} }`;
      });
      return proctype('others', prologue(group), options);
    }
    const needs = pairs(group[0].needs);
    const takes = needs.flatMap(([p, n]) => range(n).map(() => `p${p}?0`));
    const claims = [...needs.map(([p]) => `xr p${p};`), ...prologue(group)];
    return proctype(`t${i}`, claims, [[...takes, ...putsOf(group[0]).flatMap(put)].join('; ')]);
  });
  const places = counters.map((_, p) =>
    channels.has(p)
      ? `chan p${p} = [${bound}] of { bit };`
      : `unsigned p${p} : ${bitsFor(bound)} = ${counts.get(p) ?? 0};`,
  );
  return [...places, ...processes, ''].join('\n');
}
