/**
 * The schema `petrimesh`. It is a stored format: a release adds a migration, and never edits one. `put`, `archives`,
 * `rejects` and `applied` are for users, and docs/postgres.md describes them. The rest may change.
 */

/** Rows of these tables live for seconds, so vacuum must follow their number and not the table's size. */
const VACUUM_OFTEN =
  'autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 100, autovacuum_vacuum_cost_delay = 0';
/** An update that finds room in the row's own page leaves nothing for vacuum to do in the indexes. */
const UPDATED_OFTEN = `fillfactor = 20, ${VACUUM_OFTEN}`;
const TRIMMED = `${VACUUM_OFTEN}, ${VACUUM_OFTEN.replaceAll('autovacuum_', 'toast.autovacuum_')}`;

/** Records are not compressed, since that would be in the path of every commit. */
const records = (kind: string, options: string) => `
create table petrimesh.${kind}_records (
  partition text collate "C", sequence bigint, topic text collate "C" not null, record bytea not null,
  primary key (partition, sequence)
) with (toast_tuple_target = 8160, ${options});
alter table petrimesh.${kind}_records alter record set storage external;`;

const put = (type: string, body: string) => `
create function petrimesh.put(
  net text, place text, tokens ${type}, idempotency_key text default null, delay interval default '0',
  traceparent text default null
) returns boolean ${body};
revoke all on function petrimesh.put(text, text, ${type}, text, interval, text) from public;`;

const PUT_TEXT = `language plpgsql security definer set search_path = pg_catalog, pg_temp as $put$
declare
  inputs text[] := (select n.inputs from petrimesh.nets n where n.name = put.net);
  digest bytea;
begin
  if inputs is null then
    raise 'There is no net %. Nothing was put. Check the name, or start a worker for it first.', quote_nullable(net)
      using errcode = 'undefined_object';
  elsif place is null or place <> all (inputs) then
    raise 'Place % is not among the inputs of net %, which are: %. Nothing was put.',
      quote_nullable(place), quote_literal(net), array_to_string(inputs, ', ') using errcode = 'undefined_object';
  elsif octet_length(tokens) > 32 * 2 ^ 20 then
    raise 'The tokens take more than 32 MiB. Nothing was put. Split them.' using errcode = 'program_limit_exceeded';
  elsif json_typeof(tokens::json) is distinct from 'array' then
    raise 'The tokens must be a JSON list, such as [{"id": 1}]. Nothing was put.' using errcode = 'invalid_parameter_value';
  elsif length(idempotency_key) not between 1 and 255 then
    raise 'An idempotency key must have 1 to 255 characters. Nothing was put.' using errcode = 'invalid_parameter_value';
  elsif delay is null or delay not between '0' and '100 years' then
    raise 'The delay must be from 0 to 100 years. Nothing was put.' using errcode = 'invalid_parameter_value';
  end if;
  if idempotency_key is not null then
    digest := sha256(convert_to(place || E'\\n' || tokens, 'UTF8'));
    insert into petrimesh.put_keys values (net, idempotency_key, digest, now()) on conflict do nothing;
    if not found then
      if exists (select from petrimesh.put_keys k where k.net_name = net and k.key = idempotency_key and k.hash <> digest) then
        raise 'This idempotency key was used for other tokens. Use a new key for each put.' using errcode = 'unique_violation';
      end if;
      return false;
    end if;
  end if;
  insert into petrimesh.puts (net, place, tokens, available_at, traceparent)
    values (net, place, tokens, clock_timestamp() + delay, left(traceparent, 512));
  if current_setting('petrimesh.notify', true) is distinct from 'off' then
    perform pg_notify('petrimesh_' || encode(substr(sha256(convert_to('puts ' || net, 'UTF8')), 1, 16), 'hex'), '');
  end if;
  return true;
end $put$`;
const PUT_JSON = `language sql as 'select petrimesh.put($1, $2, $3::text, $4, $5, $6)'`;

const MIGRATIONS = [
  `
create table petrimesh.nets (
  name text primary key, revision bigint not null, deployment bytea not null, inputs text[] not null,
  rejected bigint not null default 0
);
create table petrimesh.entries (key text primary key, revision bigint not null, value bytea not null)
  with (${UPDATED_OFTEN});
create table petrimesh.partitions (
  id text collate "C" primary key, net text not null, name text not null, created_at timestamptz not null default now()
);
create table petrimesh.streams (
  partition text collate "C" references petrimesh.partitions on delete cascade, kind text collate "C",
  last bigint not null default 0, bytes bigint not null default 0,
  primary key (partition, kind)
) with (${UPDATED_OFTEN});
${records('log', TRIMMED)}${records('inbox', TRIMMED)}${records('snapshots', TRIMMED)}${records('archive', 'fillfactor = 100')}
create index on petrimesh.snapshots_records (partition, topic, sequence);
create index on petrimesh.archive_records (partition, topic, sequence);

create table petrimesh.archive_places (
  id integer generated always as identity primary key,
  partition text collate "C" not null references petrimesh.partitions on delete cascade,
  topic text collate "C" not null, name text not null,
  unique (partition, topic)
);
create table petrimesh.archived_tokens (
  sequence bigint, number bigint, archived_at timestamptz not null default now(), archive integer,
  token jsonb not null, exact text,
  primary key (archive, sequence, number)
);
create view petrimesh.archives as
  select p.net, a.name as place, p.name as partition, t.archive || '-' || t.number as id, t.archived_at, t.token, t.exact
  from petrimesh.archived_tokens t
  join petrimesh.archive_places a on a.id = t.archive
  join petrimesh.partitions p on p.id = a.partition;

create unlogged table petrimesh.servers (
  name text collate "C", process text collate "C", since timestamptz not null, until timestamptz not null,
  primary key (name, process)
) with (${UPDATED_OFTEN});
create unlogged table petrimesh.messages (
  recipient text collate "C", id bigint generated always as identity, until timestamptz not null, body bytea not null,
  primary key (recipient, id)
) with (${TRIMMED});

create table petrimesh.puts (
  id bigint generated always as identity primary key, turn bigint generated always as identity,
  net text not null, place text not null, tokens text not null, available_at timestamptz not null,
  traceparent text, put_at timestamptz not null default clock_timestamp()
) with (${TRIMMED});
create index on petrimesh.puts (net, place, turn);
create table petrimesh.put_keys (
  net_name text, key text, hash bytea not null, used_at timestamptz not null, primary key (net_name, key)
);
create index on petrimesh.put_keys (used_at);
create table petrimesh.rejects (
  id bigint generated always as identity primary key, net text not null, place text not null, token text not null,
  reason text not null, rejected_at timestamptz not null default now()
);
create index on petrimesh.rejects (rejected_at);
create table petrimesh.applied (key text primary key, result bytea, applied_at timestamptz not null default now());
create index on petrimesh.applied (applied_at);
${put('text', PUT_TEXT)}${put('json', PUT_JSON)}${put('jsonb', PUT_JSON)}`,
];

export const SCHEMA_VERSION = MIGRATIONS.length;

/** The letters of "petrimes" as a number. */
const MIGRATION_LOCK = '8099007477076157811';

const migration = (sql: string, i: number) => `
if (select version from petrimesh.schema_version) = ${i} then${sql}
update petrimesh.schema_version set version = ${i + 1};
end if;`;

/**
 * One statement, and so one transaction, that brings the schema from any earlier version to this one. It asks before it
 * creates, since `if not exists` needs the right to create even where there is nothing to do.
 */
export const SCHEMA_SQL = `do $migrate$ begin
perform pg_advisory_xact_lock(${MIGRATION_LOCK});
if not exists (select from pg_catalog.pg_namespace where nspname = 'petrimesh') then create schema petrimesh; end if;
if not exists (select from pg_catalog.pg_tables where schemaname = 'petrimesh' and tablename = 'schema_version') then
  create table petrimesh.schema_version (version integer primary key);
  insert into petrimesh.schema_version values (0);
end if;
${MIGRATIONS.map(migration).join('\n')}
end $migrate$;`;

/** Deletes what has expired, a bounded amount at a time. */
export const EXPIRE_SQL = `with ${[
  ['messages', 'until < now()'],
  ['servers', "until < now() - interval '10 minutes'"],
  ['put_keys', "used_at < now() - interval '7 days'"],
  ['rejects', "rejected_at < now() - interval '30 days'"],
  ['applied', "applied_at < now() - interval '30 days'"],
]
  .map(
    ([table, isExpired]) => `${table} as (delete from petrimesh.${table} where ctid = any (array(
      select ctid from petrimesh.${table} where ${isExpired} limit 200000 for update skip locked)))`,
  )
  .join(', ')} select`;
