/** The OpenAPI document, made from the routes' own schemas. */
import { createRequire } from 'node:module';
import { z } from 'zod';
import type { Route, RouteSet } from './route.js';

const schemaOf = (schema: z.ZodType, io: 'input' | 'output') => {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return rest;
};
const named = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const content = (type: string, schema: object) => ({ content: { [type]: { schema } } });
const TEXT = { type: 'string' };

export async function openApiOf(sets: readonly RouteSet[]): Promise<object> {
  const routes = sets.flatMap((set) => set.routes);
  const answers = (await Promise.all(sets.map((set) => set.answers()))).flatMap(Object.entries);
  const plain = (operationId: string, summary: string, answer: object, open = false) => ({
    get: { operationId, summary, responses: responsesOf(answer), ...(open && { security: [] }) },
  });
  const status = content('application/json', { type: 'object' });
  const paths: Record<string, Record<string, object>> = {
    '/healthz': plain('getHealth', 'The process is up', status, true),
    '/readyz': plain('getReadiness', 'It can reach the nets', status, true),
    '/metrics': plain('getMetrics', "Every net's metrics, for Prometheus", content('text/plain', TEXT)),
    '/v1/nets': plain('getNets', 'The nets that it serves', content('application/json', named('Nets'))),
  };
  for (const route of routes) {
    const path = `/v1/nets/:net${route.path}`.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route, path) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Petrimesh', version: createRequire(import.meta.url)('petrimesh/package.json').version },
    servers: [{ url: '/' }],
    security: [{ bearer: [] }, {}],
    paths,
    components: {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
      // Later releases may add fields, so answers are described as inputs are: without `additionalProperties: false`.
      schemas: Object.fromEntries(answers.map(([name, schema]) => [name, schemaOf(schema, 'input')])),
    },
  };
}

function operationOf(
  { method, path: own, role, summary, query, body, idempotent, answers, operationId }: Route,
  path: string,
): object {
  const { properties = {}, required = [] } = query ? schemaOf(query, 'input') : {};
  const bodySchema = body && schemaOf(body, 'input');
  const words = (own || '/net')
    .replace(/:(name|id)$/, 'one')
    .split('/')
    .filter((word) => /^\w/.test(word));
  return {
    operationId:
      operationId ?? method.toLowerCase() + words.map((word) => word[0]?.toUpperCase() + word.slice(1)).join(''),
    summary,
    description: `Where the gateway has tokens, it needs one for '${role}'.`,
    parameters: [
      ...Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({ name, in: 'path', required: true, schema: TEXT })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: 'query',
        required: required.includes(name),
        schema,
      })),
      ...(idempotent ? [{ name: 'Idempotency-Key', in: 'header', schema: TEXT }] : []),
    ],
    ...(bodySchema && {
      requestBody: { required: Boolean(bodySchema.required), ...content('application/json', bodySchema) },
    }),
    responses: responsesOf(answers.includes('/') ? content(answers, {}) : content('application/json', named(answers))),
  };
}

function responsesOf(answer: object): object {
  return {
    200: { description: 'Done', ...answer },
    default: { description: 'The cause, and the remedy', ...content('application/problem+json', named('Problem')) },
  };
}
