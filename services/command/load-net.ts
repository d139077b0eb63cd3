/** Loads a user's net file, and picks and configures the net in it. */

import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Exports, importModule } from '../../libs/files/import.js';
import { isKind, quoted } from '../../libs/net/checks.js';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';
import type { Model } from '../../libs/net/model.js';
import type { Configurable, Net } from '../../libs/net/net.js';
import { type BuiltScenario, buildScenario } from '../../libs/net/scenarios/build.js';
import type { Mock, Scenario } from '../../libs/net/scenarios/scenario.js';
import { bundledNetFile } from './applications.js';
import { assignments, type NetFlags } from './flags.js';
import { paramsFrom, settingsFrom } from './settings.js';

export interface LoadedNet {
  readonly model: Model;
  readonly mocks?: readonly Mock[] | undefined;
}

export async function loadNet(file: string, flags: NetFlags): Promise<LoadedNet> {
  const { model, mocks } = (await NetFile.open(file)).build(flags);
  return flags.scenario === undefined ? { model } : { model, mocks };
}

export class NetFile {
  private constructor(
    private readonly file: string,
    private readonly exports: Exports,
  ) {}

  static async open(file: string): Promise<NetFile> {
    if (!statSync(pathOf(file), { throwIfNoEntry: false })?.isFile()) {
      throw new PetrimeshError(
        'input',
        `There is no file ${resolve(file)}. Give the path of a module that exports a net.`,
      );
    }
    if (isPnml(file))
      throw new PetrimeshError('input', `${file} is PNML, which only verify reads. Give a TypeScript module.`);
    return new NetFile(
      file,
      await importModule(pathOf(file)).catch((error) => Promise.reject(errorInFile(file, error))),
    );
  }

  /**
   * Picks the file's only scenario if the flags name none, and the command needs a marking or the file has no default
   * net.
   */
  choose<F extends NetFlags>(flags: F, wantsMarking: boolean): F {
    if (flags.scenario !== undefined || flags.net !== undefined) return flags;
    const [scenario, ...others] = Object.keys(this.exports ?? {}).filter((name) =>
      isKind(this.exports[name], 'scenario'),
    );
    const hasNet = ['net', 'configurable'].some((kind) => isKind(this.exports?.default ?? this.exports, kind));
    if (scenario === undefined || (hasNet && !wantsMarking)) return flags;
    if (others.length === 0) return { ...flags, scenario };
    if (hasNet && this.build(flags).model.initial.length > 0) return flags;
    throw new PetrimeshError(
      'input',
      `${this.file} has several scenarios. Choose with --scenario among: ${quoted([scenario, ...others])}.`,
    );
  }

  /** The scenario's own parameters, if the flags name one. */
  paramsOf({ scenario }: NetFlags): Readonly<Record<string, unknown>> {
    return (this.exports?.[scenario ?? ''] as Scenario<Record<string, unknown>> | undefined)?.params ?? {};
  }

  build(flags: NetFlags): BuiltScenario {
    const set = assignments('--set', flags.set);
    try {
      if (flags.scenario === undefined) return buildScenario(netIn(this.exports, flags.net ?? 'default', set));
      if (flags.net !== undefined) throw new PetrimeshError('input', 'A scenario names its own net. Leave --net out.');
      const scenario = exportOf(this.exports, flags.scenario, ['scenario'], '--scenario') as Scenario;
      return buildScenario(scenario, paramsFrom(scenario.params, set));
    } catch (error) {
      throw errorInFile(this.file, error);
    }
  }
}

/** `crawler` and `databuild` name the bundled nets, and `./crawler` a file. */
export function pathOf(file: string): string {
  const bundled = bundledNetFile(file);
  return bundled ? fileURLToPath(bundled) : resolve(file);
}

export function isPnml(file: string): boolean {
  return /\.(pnml|xml)$/i.test(file);
}

export function errorInFile(file: string, error: unknown): PetrimeshError {
  if (isPetrimeshError(error)) return new PetrimeshError(error.code, `${file}: ${error.message}`);
  const line = (error as Error)?.stack?.split(`${resolve(file)}:`)[1]?.match(/^\d+/)?.[0];
  const cause = messageOf(error).split('\nRequire stack')[0]?.replace(/\s+/g, ' ').trim();
  return new PetrimeshError('input', `Cannot load ${file}${line ? `, line ${line}` : ''}: ${cause}. Correct the file.`);
}

function netIn(exports: Exports, name: string, set: [string, string][]): Net {
  const found = exportOf(exports, name, ['net', 'configurable'], '--net');
  if (isKind(found, 'configurable')) {
    const configurable = found as Configurable;
    return configurable.build(settingsFrom(configurable.settings, set));
  }
  if (set.length === 0) return found as Net;
  throw new PetrimeshError(
    'input',
    'This net has no settings. Leave --set out, or export configurable(schema, build).',
  );
}

function exportOf(exports: Exports, name: string, kinds: readonly string[], flag: string): unknown {
  const fits = (value: unknown) => kinds.some((kind) => isKind(value, kind));
  // A CommonJS module's whole export is its default one.
  const found = name === 'default' && fits(exports) ? exports : exports?.[name];
  if (fits(found)) return found;
  const others = Object.keys(exports ?? {}).filter((other) => fits(exports[other]));
  const remedy = others.length > 0 ? `Choose with ${flag} among: ${quoted(others)}` : `Export a ${kinds[0]}(…) from it`;
  const subject = name === 'default' ? 'Its default export' : `Its export '${name}'`;
  throw new PetrimeshError(
    'input',
    `${subject} is ${found === undefined ? 'missing' : `not a ${kinds[0]}`}. ${remedy}.`,
  );
}
