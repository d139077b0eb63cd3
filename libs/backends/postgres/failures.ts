/** Sorts PostgreSQL's failures into transient and permanent ones, and gives each its remedy. */
import { type ErrorCode, messageOf, PetrimeshError } from '../../net/errors.js';

const GRANTS = 'Give the role what docs/postgres.md lists, or have `petrimesh schema` run by one that may';
const LOST = 'The schema petrimesh has been dropped or changed. Restore it from a backup';

/** By SQLSTATE, or by its first two characters, which are its class. */
const REMEDIES: Readonly<Record<string, readonly [ErrorCode, string]>> = {
  '25006': ['unavailable', 'It is read-only. Give the address of the primary'],
  '28': ['forbidden', 'Check the user and password in the URL, and pg_hba.conf'],
  '3D000': ['input', 'Create the database, or correct the URL'],
  '3F000': ['damaged', LOST],
  '42501': ['forbidden', GRANTS],
  '42P01': ['damaged', LOST],
  '53100': ['full', 'Make room on its disk'],
  '53300': ['unavailable', 'Raise max_connections, or use PgBouncer: each process needs up to 6 connections'],
  XX001: ['damaged', 'Restore the database from a backup'],
  XX002: ['damaged', 'Rebuild the index with REINDEX'],
};
const OF_TLS = "Check sslmode in the URL, and give the server's authority as sslrootcert";

export function sqlStateOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? '');
}

/** The driver's error is not kept as the cause, since it may hold a statement's values. */
export function explain(what: string, error: unknown, address: string): PetrimeshError {
  const state = sqlStateOf(error);
  const message = messageOf(error);
  const fallback = /certificate|SSL|TLS/.test(message) ? OF_TLS : 'Check that it is up';
  const [code, remedy] = REMEDIES[state] ?? REMEDIES[state.slice(0, 2)] ?? ['unavailable', fallback];
  // The driver itself notices that a password is needed and missing.
  if (message.startsWith('SASL:')) return explain(what, { code: '28', message: 'it asks for a password' }, address);
  return new PetrimeshError(code, `PostgreSQL at ${address} cannot ${what} (${message}). ${remedy}.`);
}
