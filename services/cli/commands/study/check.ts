import { type Checked, checkModel } from '../../../../libs/verify/check/check.js';
import { EXIT } from '../../../command/exit.js';
import type { NetFlags } from '../../../command/flags.js';
import { NetFile } from '../../../command/load-net.js';
import { columns, counted, list, sections } from '../../../command/text.js';

export async function check(file: string, flags: NetFlags & { readonly json?: boolean; readonly strict?: boolean }) {
  const source = await NetFile.open(file);
  const checked = checkModel(source.build(source.choose(flags, false)).model);
  console.log(flags.json ? JSON.stringify(checked) : describe(checked));
  if (flags.strict && checked.warnings.length > 0) process.exitCode = EXIT.failed;
}

function describe({ net, warnings, silenced, invariants, keyInvariants, allInvariants, joins }: Checked): string {
  const rows = joins.map(({ transition, kind, arc, place, on, index, crossesPartitions }) => [
    transition,
    `${kind}(${arc === null ? '' : `${arc}, `}${place})`,
    on.join(', ') || 'any token',
    index.join(', ') || 'none',
    crossesPartitions ? 'yes' : 'no',
  ]);
  return sections(
    `Net '${net}' keeps the partition rule, and has ${warnings.length > 0 ? counted(warnings.length, 'warning') : 'no warnings'}.`,
    list(
      'Warnings',
      warnings.map(({ name, message }) => `${message} [${name}]`),
    ),
    warnings.length > 0 ? "If one is no mistake, add the name in its brackets to the net's `silence`." : '',
    list(
      'Silenced',
      silenced.map(({ name }) => name),
    ),
    list(
      allInvariants ? 'Place invariants' : 'Some of its many place invariants',
      invariants.map(({ text }) => text),
    ),
    list(
      'Proved for each key',
      keyInvariants.flatMap(({ text, provided }) => (provided.length === 0 ? text : [])),
    ),
    list(
      'Not yet proved for each key',
      keyInvariants.flatMap(({ text, provided }) => (provided.length > 0 ? text : [])),
    ),
    columns(['Joins', 'Arc', 'On', 'Index', 'Crosses partitions'], [], rows),
  );
}
