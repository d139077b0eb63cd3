/** All that programs may rest on, a line for each, as a built release has it. */
import { readFileSync } from 'node:fs';

/** `modules` are the release's own. */
export async function surfaceOf(root, { program, ROUTES, METRICS, ANSWERS, DEFAULT_LIMITS, toJSONSchema }) {
  const entries = Object.entries(JSON.parse(readFileSync(`${root}package.json`, 'utf8')).exports);
  return [
    ...(await Promise.all(entries.filter(([, { types }]) => types).map((entry) => exported(root, entry)))).flat(),
    ...commandsOf(program(), 'petrimesh'),
    ...ROUTES.flatMap(routeOf),
    ...ROUTES.map(({ method, path, answers, role }) => `answers ${method} ${path} ${answers} to ${role}`),
    ...Object.entries(ANSWERS).flatMap(([name, schema]) =>
      fieldsOf(toJSONSchema(schema, { unrepresentable: 'any' }), `answer ${name}`),
    ),
    ...Object.keys(DEFAULT_LIMITS).map((name) => `limit ${name}`),
    ...Object.keys(METRICS).map((name) => `metric ${name}`),
  ].sort();
}

async function exported(root, [path, { types, default: code }]) {
  const declarations = readFileSync(root + types, 'utf8');
  if (/^export \*/m.test(declarations)) throw new Error(`${types} must name its exports`);
  const listed = Array.from(declarations.matchAll(/^export (?:type )?\{(.*?)\}/gms), ([, names]) => names.split(','));
  const declared = Array.from(declarations.matchAll(/^export (?:interface|type) (\w+)/gm), ([, name]) => name);
  const names = [...listed.flat(), ...declared].map((name) => name.trim().split(' ').at(-1));
  const values = Object.keys(await import(root + code));
  const onlyTypes = names.filter((name) => name && !values.includes(name)).map((name) => `type ${name}`);
  return [...values, ...onlyTypes].map((name) => `export petrimesh${path.slice(1)} ${name}`);
}

function commandsOf(command, path) {
  const flags = command.options.map(({ flags, envVar }) => `command ${path} ${flags}${envVar ? ` $${envVar}` : ''}`);
  const below = command.commands.flatMap((each) => commandsOf(each, `${path} ${each.name()}`));
  return [`command ${path} ${command.usage()}`, ...flags, ...below];
}

function routeOf({ method, path, query, body }) {
  const fields = [...Object.keys(query?.shape ?? {}).map((name) => `?${name}`), ...Object.keys(body?.shape ?? {})];
  return ['', ...fields].map((field) => `route ${method} ${path} ${field}`.trim());
}

/** Each field with all the types that it may have, so that one which becomes optional or nullable changes its line. */
function fieldsOf(schema, path) {
  const variants = schema.anyOf ?? [schema];
  const types = variants.flatMap((each) => each.type ?? 'any').join('|');
  return [
    `${path}: ${types}`,
    ...variants.flatMap(({ properties = {}, required = [], items, additionalProperties: rest, enum: values = [] }) => [
      ...values.map((value) => `${path} = ${value}`),
      ...Object.entries(properties).flatMap(([name, field]) =>
        fieldsOf(field, `${path}.${name}${required.includes(name) ? '' : '?'}`),
      ),
      ...(items ? fieldsOf(items, `${path}[]`) : []),
      ...(rest ? fieldsOf(rest, `${path}.*`) : []),
    ]),
  ];
}
