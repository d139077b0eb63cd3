/** Calls between processes, as each shared store carries them. */
import { type ErrorCode, isPetrimeshError, messageOf, PetrimeshError } from '../net/errors.js';

export interface Calls {
  readonly isClosed: boolean;
  /** `who` names the callee in the error when it does not answer. */
  call<T>(name: string, request: unknown, timeoutMs: number, who: string): Promise<T>;
  /** Returns how to stop. `denied` is called if the store will never let it serve. */
  serve<R>(name: string, answer: (request: R) => Promise<unknown>, denied?: (error: Error) => void): () => void;
}

export type Response = { readonly answer: unknown } | { readonly code: ErrorCode; readonly message: string };

export class NoAnswer extends PetrimeshError {
  /** False if the store has said that nobody answers to the name. */
  timedOut = false;
}

export function noAnswer(who: string, timedOut: boolean): NoAnswer {
  const error = new NoAnswer('unavailable', `${who} does not answer. Check that its worker is up.`);
  return Object.assign(error, { timedOut });
}

export function responseOf(answer: Promise<unknown>): Promise<Response> {
  return answer.then(
    (value) => ({ answer: value }),
    (error) => ({ code: isPetrimeshError(error) ? error.code : 'unavailable', message: messageOf(error) }),
  );
}

/** Returns the answer, or throws the callee's error. */
export function settle<T>(response: Response | undefined, who: string, timedOut = false): T {
  if (!response) throw noAnswer(who, timedOut);
  if ('answer' in response) return response.answer as T;
  throw new PetrimeshError(response.code, response.message);
}
