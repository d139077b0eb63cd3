/** One net's routes on a gateway, for the commands that are its clients. */
import { setTimeout as sleep } from 'node:timers/promises';
import { quoted } from '../../libs/net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../libs/net/errors.js';
import { toJson } from '../../libs/net/tokens/json.js';
import { Http, type Method, segment } from '../client/http.js';

const RETRY_MS = 500;
const MAX_TRIES = 4;

export const DOWN_REMEDY =
  'Their tokens are safe, and wait. Start their workers, or hand their keys to the others with: petrimesh partitions remove NAME';

export interface RemoteFlags {
  readonly url: string;
  readonly token?: string;
  readonly net?: string;
  readonly json?: boolean;
}

export class Remote {
  private constructor(
    private readonly http: Http,
    readonly net: string,
  ) {}

  static async open({ url, token, net }: RemoteFlags): Promise<Remote> {
    const http = new Http(url, token);
    if (net !== undefined) return new Remote(http, net);
    const { nets } = await http.call<{ nets: string[] }>('GET', '/v1/nets');
    if (nets.length === 1) return new Remote(http, nets[0] as string);
    const remedy =
      nets.length > 0
        ? `Choose one with --net: ${quoted(nets)}`
        : 'Start a worker for one. If it had nets before, see `petrimesh repair`';
    throw new PetrimeshError('input', `The gateway serves ${nets.length} nets. ${remedy}.`);
  }

  call<T>(method: Method, path: string, body?: unknown, headers?: Record<string, string>): Promise<T> {
    return this.http.call(method, `/v1/nets/${segment(this.net)}${path}`, body, headers);
  }

  stream(path: string): AsyncIterable<Uint8Array> {
    return this.http.stream(`/v1/nets/${segment(this.net)}${path}`);
  }
}

export function print<T>({ json }: { readonly json?: boolean }, value: T, describe: (value: T) => string): void {
  console.log(json ? toJson(value) : describe(value));
}

export function warnOfMissing(missing: Iterable<string>): void {
  const names = [...missing];
  if (names.length > 0)
    console.error(
      `This is incomplete: partitions ${quoted(names)} do not answer, or cannot write to their store, as \`petrimesh partitions list\` shows. ${DOWN_REMEDY}`,
    );
}

/** Retries transient errors a few times. The call must be safe to repeat. */
export async function retryBriefly<T>(call: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++, await sleep(RETRY_MS)) {
    try {
      return await call();
    } catch (error) {
      if (tries === MAX_TRIES || !(isPetrimeshError(error, 'unavailable') || isPetrimeshError(error, 'full')))
        throw error;
    }
  }
}
