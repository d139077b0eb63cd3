/** Calls to the gateway that served this page. Paths are relative, so that it works behind a prefix. */

const TOKEN = 'petrimesh-token';
const TIMEOUT_MS = 30_000;

export class CallError extends Error {
  /** `status` is null if no answer came. */
  constructor(
    message: string,
    readonly status: number | null,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]) =>
  error instanceof CallError && statuses.includes(error.status ?? 0);

/** Kept for this browser tab alone, and never put in an address. */
export const accessToken = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (token: string) => sessionStorage.setItem(TOKEN, token),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** A `body` that is a string is JSON already. */
export async function call<T>(
  path: string,
  method = 'GET',
  body?: object | string,
  token = accessToken.get(),
): Promise<T> {
  const headers = {
    // No token has other characters, and `fetch` would throw on some.
    ...(token && { authorization: `Bearer ${token.replace(/[^!-~]/g, '?')}` }),
    ...(body !== undefined && { 'content-type': 'application/json' }),
  };
  const response = await fetch(`v1/nets${path}`, {
    method,
    headers,
    body: typeof body === 'string' ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new CallError('The gateway does not answer.', null);
  });
  const answer = await response.json().catch(() => undefined);
  if (!response.ok) throw new CallError(answer?.detail ?? `The gateway answers ${response.status}.`, response.status);
  if (answer === undefined) throw new CallError("The gateway's answer was cut short, or is not JSON.", null);
  return answer;
}

export const segment = (name: string) => encodeURIComponent(/^~*\.\.?$/.test(name) ? `~${name}` : name);

export type Fields = Readonly<Record<string, string | readonly string[] | null | undefined>>;

export function parameters(fields: Fields): URLSearchParams {
  return new URLSearchParams(
    Object.entries(fields).flatMap(([name, given]) => [given ?? []].flat().map((text) => [name, text])),
  );
}

export const query = (fields: Fields) => `?${parameters(fields)}`;

const CALLS_AT_ONCE = 4;

/** A browser opens six connections to a host, and the page's own polling needs some. */
export async function inTurns<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const drain = async () => {
    for (const [i, item] of queue) results[i] = await work(item);
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, drain));
  return results;
}
