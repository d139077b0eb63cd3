import { createHash } from 'node:crypto';
import { PetrimeshError } from '../../net/errors.js';

/** The same for equal data, whatever the order of its fields. */
export function digestOf(data: unknown): string {
  const sorted = (_: string, value: unknown) => {
    if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  try {
    return createHash('sha256').update(JSON.stringify(data, sorted)).digest('base64').slice(0, 22);
  } catch {
    throw new PetrimeshError('input', 'A token is cyclic, nested too deeply or not plain data. Use plain data.');
  }
}
