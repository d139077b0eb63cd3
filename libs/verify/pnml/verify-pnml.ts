import { type Reducing, type VerifyOptions, withDefaults } from '../search/options.js';
import { type ReducedVerification, reportOf, type Verification } from '../search/report.js';
import { Search } from '../search/search.js';
import { PnmlSpace } from './pnml-space.js';
import { readPnml } from './read.js';

const PNML_STATES = 10_000_000;

export function verifyPnml(
  source: string | Uint8Array,
  options: VerifyOptions & { reduce: true },
): Promise<ReducedVerification>;
export function verifyPnml(
  source: string | Uint8Array,
  options?: VerifyOptions & { reduce?: false },
): Promise<Verification>;
export function verifyPnml(
  source: string | Uint8Array,
  options: VerifyOptions & Reducing,
): Promise<Verification | ReducedVerification>;
export async function verifyPnml(
  source: string | Uint8Array,
  options: VerifyOptions & Reducing = {},
): Promise<Verification | ReducedVerification> {
  const began = performance.now();
  const searchOptions = withDefaults(options, PNML_STATES);
  const net = readPnml(source);
  const search = new Search(new PnmlSpace(net), searchOptions);
  await search.run();
  return reportOf(net.name, search, began);
}
