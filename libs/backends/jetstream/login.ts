/** A user's URL and credential files as the NATS client's options. No message here repeats a secret. */
import { readFileSync } from 'node:fs';
import { unescape as unescapeUrl } from 'node:querystring';
import { credsAuthenticator, nkeyAuthenticator } from '@nats-io/transport-node';
import { PetrimeshError } from '../../net/errors.js';

/** Paths of files. */
export interface NatsSecurity {
  readonly natsCreds?: string;
  readonly natsCa?: string;
  readonly natsCert?: string;
  readonly natsKey?: string;
}

export function optionsFor({ natsCreds, natsCa, natsCert, natsKey }: NatsSecurity) {
  const [creds, ca, cert, key] = Object.entries({ creds: natsCreds, ca: natsCa, cert: natsCert, key: natsKey }).map(
    ([flag, file]) => {
      try {
        return file === undefined ? file : readFileSync(file, 'utf8').replaceAll('\r', '').trim();
      } catch (error) {
        // The path is not quoted, since the user may have given the secret itself in its place.
        throw new PetrimeshError(
          'input',
          `Cannot read the file for --nats-${flag} (${(error as NodeJS.ErrnoException).code}). Check its path.`,
        );
      }
    },
  );
  if ((cert === undefined) !== (key === undefined))
    throw new PetrimeshError('input', 'Give both --nats-cert and --nats-key.');
  const isSeed = /^SU[A-Z2-7]+$/.test(creds ?? '');
  if (creds !== undefined && !isSeed && !creds.includes('BEGIN NATS USER JWT'))
    throw new PetrimeshError('input', "--nats-creds must name a .creds file, or one that holds a user's NKey seed.");
  return {
    ...(creds && {
      authenticator: isSeed ? nkeyAuthenticator(Buffer.from(creds)) : credsAuthenticator(Buffer.from(`${creds}\n`)),
    }),
    ...((ca || cert) && { tls: { ...(ca && { ca }), ...(cert && { cert, key }) } }),
  };
}

export function parseUrls(urls: string) {
  const parsed = urls.split(',').map((text) => {
    const url = URL.parse(text.includes('://') ? text.trim() : `nats://${text.trim()}`);
    if (url?.hostname && ['nats:', 'tls:'].includes(url.protocol) && url.pathname.length <= 1) return url;
    // The text is not repeated, since it may hold a password.
    throw new PetrimeshError(
      'input',
      'That is not a NATS URL. Write it as nats://host:4222, with any password %-encoded.',
    );
  });
  const { username, password } = parsed.find((url) => url.username) ?? { username: '', password: '' };
  const user = unescapeUrl(username);
  const pass = unescapeUrl(password);
  const tls = parsed.some((url) => url.protocol === 'tls:') ? { tls: {} } : {};
  const login = pass ? { user, pass } : user ? { token: user } : {};
  return { servers: parsed.map((url) => `${url.protocol}//${url.host}`), credentials: { ...login, ...tls } };
}
