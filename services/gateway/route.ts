/** A route as data, from which come its checks, its access rule and its OpenAPI. */
import type { IncomingHttpHeaders } from 'node:http';
import type { z } from 'zod';
import type { NetClient } from '../../libs/admin/client/net-client.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import type { Method } from '../client/http.js';
import type { Role } from './access.js';
import type { AnswerName } from './answers.js';

interface RouteRequest<Query, Body> {
  /** What stands for `:name` and `:id` in the path. */
  readonly name: string;
  readonly id: string;
  readonly query: Query;
  readonly body: Body;
  readonly headers: IncomingHttpHeaders;
  /** Aborted when the caller has gone. It is made on demand, since that takes as long as a small answer. */
  signal(): AbortSignal;
}

export interface Route<Query = unknown, Body = unknown, Name extends string = string> {
  readonly method: Method;
  /** Under `/v1/nets/{net}`. */
  readonly path: string;
  readonly role: Role;
  readonly summary: string;
  /** In the OpenAPI document, where the one made from its path would be another route's. */
  readonly operationId?: string;
  readonly query?: z.ZodType<Query> & Pick<z.ZodObject, 'shape'>;
  readonly body?: z.ZodType<Body> & Pick<z.ZodObject, 'shape'>;
  readonly idempotent?: boolean;
  /** The name of the JSON answer's schema, or the media type of a streamed answer. */
  readonly answers: Name | `application/${string}`;
  /** For a stream: how many one gateway sends at a time, if fewer than usual. */
  readonly atOnce?: number;
  answer(net: NetClient, asked: RouteRequest<Query, Body>): unknown;
}

export interface RouteSet {
  readonly routes: readonly Route[];
  /** The schemas that the routes name. They are loaded only for OpenAPI, since building them slows the start. */
  answers(): Promise<Readonly<Record<string, z.ZodType>>>;
}

/** Returns the function that makes routes whose answers have these names. */
export function routesAnswering<Name extends string>() {
  return <Query, Body>(
    request: `${Method} ${string}`,
    rest: Omit<Route<Query, Body, Name>, 'method' | 'path'>,
  ): Route => {
    const [method, path] = request.split(' ') as [Method, string];
    return { method, path: path === '/' ? '' : path, ...rest } as Route;
  };
}

export const route = routesAnswering<AnswerName>();

/** Checks a request's query or body. If the route has no schema for that part, it must be empty. */
export function checked(part: 'query' | 'body', schema: Route['query'], input: unknown): unknown {
  const given = input ?? {};
  const { data, error } = schema?.safeParse(given) ?? {};
  if (schema ? !error : JSON.stringify(given) === '{}') return data;
  const { path = [], message = 'It is not empty' } = error?.issues[0] ?? {};
  const fields = Object.keys(schema?.shape ?? {}).join(', ') || 'nothing';
  const remedy = part === 'query' ? `The query takes ${fields}` : `The body is a JSON object that takes ${fields}`;
  throw new PetrimeshError(
    'input',
    `${path.length > 0 ? `${path.join('.')}: ` : ''}${message.slice(0, 200)}. ${remedy}.`,
  );
}
