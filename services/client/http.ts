/** Calls to a gateway. Its problem documents come back as the errors that they were made from. */
import { type ErrorCode, messageOf, PetrimeshError } from '../../libs/net/errors.js';
import { fromJson, toJson } from '../../libs/net/tokens/json.js';

/** Longer than the gateway waits for a partition. */
const TIMEOUT_MS = 30_000;
/** The longest `wait` of one call. Node's fetch gives up on an answer after five minutes. */
export const MAX_WAIT_MS = 240_000;

export const STATUS: Record<ErrorCode, number> = {
  input: 400,
  definition: 400,
  forbidden: 403,
  'not-found': 404,
  moving: 409,
  conflict: 422,
  full: 429,
  damaged: 500,
  unavailable: 503,
  fenced: 503,
};

export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';

export class Http {
  private readonly base: string;

  constructor(
    url: string,
    private readonly token: string | undefined,
  ) {
    const gateway = URL.parse(/^\w+:\/\//.test(url) ? url : `http://${url}`);
    if (!gateway || !/^https?:$/.test(gateway.protocol) || gateway.username || gateway.password)
      throw new PetrimeshError('input', "The URL is the gateway's address, such as http://127.0.0.1:7400. Correct it.");
    // Checked here, since fetch's own error would quote the token.
    if (token !== undefined && !/^[!-~]+$/.test(token))
      throw new PetrimeshError('input', 'The access token may hold only visible ASCII characters. Correct it.');
    this.base = gateway.origin + gateway.pathname.replace(/\/$/, '');
  }

  async call<T>(
    method: Method,
    path: string,
    body?: unknown,
    headers: Record<string, string> = {},
    waitMs = 0,
  ): Promise<T> {
    const init =
      body === undefined
        ? { headers }
        : { body: toJson(body), headers: { ...headers, 'content-type': 'application/json' } };
    const response = await this.send(path, {
      method,
      signal: AbortSignal.timeout(TIMEOUT_MS + Math.ceil(waitMs)),
      ...init,
    });
    const bytes = await response.arrayBuffer().catch((error) => Promise.reject(this.noAnswer(error)));
    try {
      return fromJson(Buffer.from(bytes)) as T;
    } catch {
      throw this.notAGateway(response);
    }
  }

  /** Throws if the answer breaks off. */
  async *stream(path: string): AsyncGenerator<Uint8Array> {
    const { body } = await this.send(path, { headers: {} });
    try {
      yield* body ?? [];
    } catch {
      throw new PetrimeshError(
        'unavailable',
        "The answer broke off, so it is incomplete. The gateway's log may say why. Try again.",
      );
    }
  }

  private async send(path: string, init: RequestInit & { headers: Record<string, string> }): Promise<Response> {
    const headers = { ...init.headers, ...(this.token && { authorization: `Bearer ${this.token}` }) };
    const response = await fetch(this.base + path, { ...init, headers }).catch((error) =>
      Promise.reject(this.noAnswer(error)),
    );
    if (response.ok) return response;
    const { detail } = ((await response.json().catch(() => undefined)) ?? {}) as { detail?: unknown };
    if (typeof detail !== 'string') throw this.notAGateway(response);
    const status = response.status === 401 ? STATUS.forbidden : response.status;
    const code = (Object.keys(STATUS) as ErrorCode[]).find((each) => STATUS[each] === status);
    throw new PetrimeshError(code ?? (status < 500 ? 'input' : 'unavailable'), detail);
  }

  private noAnswer(error: Error & { cause?: NodeJS.ErrnoException }): PetrimeshError {
    const cause = error.cause?.code ?? messageOf(error.cause ?? error);
    const remedy = /CERT|SIGNATURE/.test(cause)
      ? 'Name its certificate authority in NODE_EXTRA_CA_CERTS'
      : 'Start one, or give its URL';
    return new PetrimeshError('unavailable', `No gateway answers at ${this.base} (${cause}). ${remedy}.`);
  }

  private notAGateway({ status }: Response): PetrimeshError {
    return new PetrimeshError(
      'unavailable',
      `${this.base} answers ${status}, and not as a gateway does. Check the URL.`,
    );
  }
}

/** Leaves out what is undefined, and repeats a name for each item of a list. */
export function queryOf(fields: Record<string, string | number | boolean | readonly string[] | undefined>): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((each): [string, string] => [name, String(each)]),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : '';
}

/**
 * A name as a segment of a path. URL parsers drop a segment that is `.` or `..`, however it is escaped, so those get a
 * `~` in front. Names such as `~.` get one more, so that `nameInSegment` can undo it.
 */
export function segment(name: string): string {
  return encodeURIComponent(/^~*\.\.?$/.test(name) ? `~${name}` : name);
}

export function nameInSegment(text: string): string {
  return /^~+\.\.?$/.test(text) ? text.slice(1) : text;
}
