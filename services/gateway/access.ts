/** Who may do what. Each role may do all that those before it may. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { PetrimeshError } from '../../libs/net/errors.js';

const ROLES = ['read', 'write', 'admin'] as const;
export type Role = (typeof ROLES)[number];

const MIN_TOKEN_LENGTH = 16;

export interface AccessOptions {
  /** Several with commas between, so that one can be replaced without a gap. */
  readonly readToken?: string;
  readonly writeToken?: string;
  readonly adminToken?: string;
  /** Whether the gateway may listen beyond loopback without any token. */
  readonly insecure?: boolean;
}

export type Decision =
  { readonly caller: string; readonly role: Role } | { readonly status: 401 | 403; readonly detail: string };

export function isLoopback(host: string): boolean {
  return /^(127(\.\d{1,3}){3}|\[?::1\]?|(.*\.)?localhost)$/i.test(host);
}

export class Access {
  private readonly tokens: readonly { readonly role: Role; readonly digest: Buffer }[];

  constructor(
    private readonly options: AccessOptions,
    host: string,
  ) {
    this.tokens = ROLES.flatMap((role) =>
      (options[`${role}Token`]?.split(',') ?? []).map((token) => {
        if (token.trim().length >= MIN_TOKEN_LENGTH && /^[!-~]+$/.test(token.trim()))
          return { role, digest: digestOf(token.trim()) };
        const remedy = 'Make one with: openssl rand -hex 32';
        throw new PetrimeshError(
          'input',
          `A ${role} token must have ${MIN_TOKEN_LENGTH} or more visible ASCII characters. ${remedy}`,
        );
      }),
    );
    if (this.hasTokens || options.insecure || isLoopback(host)) return;
    throw new PetrimeshError(
      'input',
      `Whoever can reach ${host} could read and change the nets. Set PETRIMESH_ADMIN_TOKEN or another token, or give --insecure.`,
    );
  }

  get hasTokens(): boolean {
    return this.tokens.length > 0;
  }

  /** `caller` names a token without giving it away. */
  authorize(headers: IncomingHttpHeaders, needed: Role): Decision {
    if (!this.hasTokens) {
      const detail = this.browserRefusal(headers);
      return detail ? { status: 403, detail } : { caller: 'anyone', role: 'admin' };
    }
    const digest = digestOf(/^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '');
    const { role } = this.tokens.findLast((token) => timingSafeEqual(token.digest, digest)) ?? {};
    if (!role)
      return {
        status: 401,
        detail: "An access token is needed. Send 'Authorization: Bearer TOKEN', or set PETRIMESH_TOKEN.",
      };
    if (ROLES.indexOf(role) >= ROLES.indexOf(needed))
      return { caller: `${role} token ${digest.toString('hex', 0, 4)}`, role };
    return { status: 403, detail: `This needs a token for '${needed}', and that one is for '${role}'.` };
  }

  /** For a request that has been authorized. */
  callerOf(headers: IncomingHttpHeaders): Extract<Decision, { caller: string }> {
    return this.authorize(headers, 'read') as Extract<Decision, { caller: string }>;
  }

  /**
   * Without tokens, whoever can reach the gateway is trusted. But any web page can make the user's browser send it
   * requests. Returns why such a request is refused, if it is one.
   */
  private browserRefusal({
    host = '',
    origin,
    'sec-fetch-site': site,
    'sec-fetch-mode': mode,
  }: IncomingHttpHeaders): string | undefined {
    const elsewhere = origin !== undefined && URL.parse(origin)?.host !== host;
    // Node's own fetch sends a mode and no site. A link that is followed is a GET whose answer the other page cannot read.
    if (elsewhere || (site !== undefined && !['same-origin', 'none'].includes(site) && mode !== 'navigate'))
      return 'A page of another origin may not use this gateway. Call it from a server.';
    // Against DNS rebinding: a page whose own name has been made to resolve to this machine passes as the same origin.
    if (this.options.insecure || isLoopback(host.replace(/:\d+$/, ''))) return undefined;
    return 'Without tokens this gateway answers only to localhost and loopback addresses. Set a token, or give --insecure.';
  }
}

function digestOf(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
