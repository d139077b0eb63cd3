/** `backup` and `dry-run`, and reading a net's state from wherever it is. */

import { createReadStream, existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { backUpFrom } from '../../../../libs/admin/backup/backup.js';
import { fromBytes, toBytes } from '../../../../libs/admin/backup/file.js';
import type { Item } from '../../../../libs/admin/backup/items.js';
import { stateFrom } from '../../../../libs/admin/backup/restore.js';
import type { MarkingSummary } from '../../../../libs/admin/client/marking-view.js';
import { temporaryStore } from '../../../../libs/backends/sqlite/sqlite-ordered-store.js';
import { openSqliteStore, SQLITE_FILE } from '../../../../libs/backends/sqlite/sqlite-store.js';
import { finish } from '../../../../libs/engine/slices.js';
import { quoted } from '../../../../libs/net/checks.js';
import { isPetrimeshError, messageOf, PetrimeshError, unhandled } from '../../../../libs/net/errors.js';
import { HISTORY } from '../../../../libs/partition/stored/history.js';
import { FromLaterRelease } from '../../../../libs/partition/stored/records.js';
import { changesOfInitial, hashInitial } from '../../../../libs/partition/upgrade/initial.js';
import { survey } from '../../../../libs/partition/upgrade/survey.js';
import { LocalCopy } from '../../../../libs/runtime/disk/local-copy.js';
import { EXIT } from '../../../command/exit.js';
import type { NetFlags } from '../../../command/flags.js';
import { loadNet } from '../../../command/load-net.js';
import { checkOutput, inputsOf, writeOutput } from '../../../command/output.js';
import { print, Remote, type RemoteFlags } from '../../../command/remote.js';
import { NATS_FOLDER } from '../../../command/session.js';
import { columns, counted, figure, list, sections } from '../../../command/text.js';
import { systemClock } from '../../../worker/clock.js';

const GZIP_MARK = Buffer.from([0x1f, 0x8b]);

export interface StateFlags extends RemoteFlags {
  readonly data?: string;
  readonly backup?: string;
}

/** Counts a backup's items as they pass. Its fields are what `--json` prints. */
export class BackupSummary {
  net = '';
  takenAt = '';
  tokens = 0;
  archived = 0;
  firings = 0;
  incidents = 0;

  async *counting(items: AsyncIterable<Item>): AsyncGenerator<Item> {
    for await (const item of items) {
      this.count(item);
      yield item;
    }
  }

  describe(): string {
    const parts = [
      counted(this.tokens, 'token'),
      `${figure(this.archived)} archived`,
      counted(this.firings, 'running firing'),
      counted(this.incidents, 'incident'),
    ];
    return `net '${this.net}' as of ${this.takenAt}: ${parts.join(', ')}`;
  }

  private count(item: Item): void {
    switch (item.is) {
      case 'header':
        this.net = item.structure.net;
        this.takenAt = new Date(item.takenAt).toISOString();
        if (item.linked.length > 0)
          console.error(
            `The nets ${quoted(item.linked)} are no part of this cut, nor are tokens on their way to or from them.`,
          );
        break;
      case 'tokens':
        this.tokens += item.tokens.length;
        break;
      case 'archive':
        if (item.place !== HISTORY) this.archived += item.values.length;
        break;
      case 'firing':
        this.firings++;
        this.tokens += item.held.length;
        break;
      case 'incident':
        this.incidents++;
        this.tokens += item.held.length;
        break;
      case 'receipts':
      case 'end':
        break;
      default:
        unhandled(item);
    }
  }
}

export async function* readBackup(file: string): AsyncGenerator<Item> {
  try {
    const handle = await open(file);
    const { buffer } = await handle.read(Buffer.alloc(2), 0, 2, 0).finally(() => handle.close());
    const bytes = createReadStream(file);
    // What the route `GET /backup` gives is not compressed.
    yield* fromBytes(buffer.equals(GZIP_MARK) ? pipeline(bytes, createGunzip(), () => {}) : bytes, file);
  } catch (error) {
    // A backup in a later format is not damaged, so its message, which says to upgrade, is kept.
    if (error instanceof FromLaterRelease) throw new PetrimeshError('input', error.message);
    const cause = isPetrimeshError(error) ? error.message.split('. ')[0] : messageOf(error);
    throw new PetrimeshError(
      'input',
      `Cannot read ${file} as a whole backup (${cause}). Nothing was changed. Give another.`,
    );
  }
}

export async function* stateOf(flags: StateFlags, withArchives: boolean): AsyncGenerator<Item> {
  const { backup, data } = flags;
  if (backup !== undefined) return yield* readBackup(backup);
  if (data === undefined)
    return yield* fromBytes((await Remote.open(flags)).stream(`/backup?archives=${withArchives}`), 'The answer');
  // A crash while the folder was moved from SQLite to NATS can leave the outdated SQLite store beside the new one.
  if (!existsSync(join(data, SQLITE_FILE)) || existsSync(join(data, NATS_FOLDER)))
    throw new PetrimeshError(
      'input',
      `${data} holds no SQLite store. For a net on NATS or PostgreSQL, run the net and give its --url.`,
    );
  const streams = openSqliteStore(data);
  try {
    yield* backUpFrom([{ id: streams.id, name: data, streams }], {
      clock: systemClock,
      withArchives,
      openStore: temporaryStore,
    });
  } finally {
    streams.close();
  }
}

/** The output gets its name only after the last item, so a file of that name is a whole backup. */
export async function backup(file: string, flags: StateFlags): Promise<void> {
  await checkOutput(file, inputsOf(flags));
  const summary = new BackupSummary();
  const bytes = Readable.from(toBytes(summary.counting(stateOf(flags, true))));
  await writeOutput(
    file,
    pipeline(bytes, createGzip({ level: 1 }), () => {}),
    0o600,
  );
  if (flags.data === undefined) await warnOfQueuedPuts(flags);
  if (file !== '-') print(flags, summary, () => `Saved ${summary.describe()}.`);
}

async function warnOfQueuedPuts(flags: RemoteFlags): Promise<void> {
  const { sqlPuts } = await (await Remote.open(flags)).call<MarkingSummary>('GET', '/marking');
  if (sqlPuts?.waiting)
    console.error(
      `The net has yet to take ${counted(sqlPuts.waiting, 'put')} from SQL. Those are no part of this backup.`,
    );
}

export async function dryRun(file: string, flags: StateFlags & NetFlags): Promise<void> {
  const { model } = await loadNet(file, flags);
  const { durable } = await stateFrom(stateOf({ ...flags, net: model.name }, false), new LocalCopy(temporaryStore));
  if (durable.structure?.net !== model.name)
    throw new PetrimeshError('input', `That state is of net '${durable.structure?.net}', not '${model.name}'.`);
  const found = finish(survey(durable, model));
  const warnings = [...found.warnings, ...changesOfInitial(durable.initial, finish(hashInitial(model)))];
  const rows = found.migrations.map(({ from, to, converted, dropped }) => [
    from,
    to ?? '-',
    figure(converted),
    figure(dropped),
  ]);
  const verdict = list('A worker would refuse to start:', found.problems) || 'This code fits what is stored.';
  print(flags, { ...found, warnings }, () =>
    sections(
      columns(['From', 'To'], ['Converted', 'Dropped'], rows),
      verdict,
      list('Warnings:', warnings),
      'Nothing was changed.',
    ),
  );
  if (found.problems.length > 0) process.exitCode = EXIT.failed;
}
