/** Loads a user's net file, and picks and configures the net in it. */
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isKind, quoted } from '../../libs/net/checks.js';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';
import type { Model } from '../../libs/net/model.js';
import { type Configurable, checkedMarking, modelOf, type Net } from '../../libs/net/net.js';
import type { Mock, Scenario } from '../../libs/net/scenario.js';
import { assignments, type NetFlags } from './flags.js';
import { paramsFrom, settingsFrom } from './settings.js';

export interface LoadedNet {
  readonly model: Model;
  readonly mocks?: readonly Mock[] | undefined;
}

type Exports = Readonly<Record<string, unknown>>;

const OWN_CODE = fileURLToPath(new URL('../..', import.meta.url));

export async function loadNet(file: string, flags: NetFlags): Promise<LoadedNet> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    throw new PetrimeshError('input', `There is no file ${path}. Give the path of a module that exports a net.`);
  }
  const set = assignments('--set', flags.set);
  try {
    const exports = await importModule(path);
    if (flags.scenario === undefined) return { model: modelOf(netIn(exports, flags.net ?? 'default', set)) };
    if (flags.net !== undefined) throw new PetrimeshError('input', 'A scenario names its own net. Leave --net out.');
    return scenarioIn(exports, flags.scenario, set);
  } catch (error) {
    if (isPetrimeshError(error)) throw new PetrimeshError(error.code, `${file}: ${error.message}`);
    const line = (error as Error)?.stack?.split(`${path}:`)[1]?.match(/^\d+/)?.[0];
    const cause = messageOf(error).split('\nRequire stack')[0]?.replace(/\s+/g, ' ').trim();
    throw new PetrimeshError(
      'input',
      `Cannot load ${file}${line ? `, line ${line}` : ''}: ${cause}. Correct the file.`,
    );
  }
}

async function importModule(path: string): Promise<Exports> {
  if (path.startsWith(OWN_CODE) && path.endsWith('.js')) return import(pathToFileURL(path).href);
  const own = createRequire(import.meta.url);
  const lacks = (name: string) => {
    try {
      return !createRequire(path).resolve(name);
    } catch {
      return true;
    }
  };
  const alias = {
    ...(lacks('petrimesh') && { 'petrimesh/run': own.resolve('petrimesh/run'), petrimesh: own.resolve('petrimesh') }),
    ...(lacks('zod') && { zod: dirname(own.resolve('zod/package.json')) }),
  };
  const { createJiti } = await import('jiti');
  return createJiti(import.meta.url, { alias, interopDefault: false }).import(path);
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

function scenarioIn(exports: Exports, name: string, set: [string, string][]): LoadedNet {
  const scenario = exportOf(exports, name, ['scenario'], '--scenario') as Scenario;
  const { net, marking, mocks = [] } = scenario.build(paramsFrom(scenario.params, set));
  const model = modelOf(net);
  if (!marking) return { model, mocks };
  const initial = checkedMarking(`Scenario '${name}', marking`, marking).map(({ place, values }) => ({
    place: model.placeOf(place),
    values,
  }));
  return { model: { ...model, initial }, mocks };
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
