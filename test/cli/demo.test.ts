/** @module-tag full */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, isAlive, petrimesh, ROOT, readLines } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const SUMMARY = /^Finished: 516 URLs of 12 domain\(s\) in [\d.]+ s, 24 of them failed./m;
const npmStart = () => new Command(['start', '--', '--port', 0], { program: ['npm'], cwd: ROOT });

async function whenCrawling(command) {
  await new Api(await command.url(), 'crawl').until('some pages were stored', ({ places }) => places.stored > 0);
  const family = command.descendants();
  expect(family.filter((each) => / worker /.test(each.command))).toHaveLength(3);
  expect(family.filter((each) => /nats-server/.test(each.command))).toHaveLength(1);
  return () => family.filter(({ pid }) => isAlive(pid));
}

test('npm start crawls the bundled web on three workers over NATS, and leaves no process', async () => {
  const command = npmStart();
  const survivors = await whenCrawling(command);
  expect(await command.ended).toMatchObject({ status: 0, stdout: expect.stringMatching(SUMMARY) });
  expect(command.stderr).toMatch(/\d+s: \d+ stored/);
  expect(command.stderr).not.toMatch(/warning|error/);
  expect(survivors()).toEqual([]);
});

test('after Ctrl-C it gives a summary, and leaves no process', async () => {
  const command = npmStart();
  const survivors = await whenCrawling(command);
  expect((await command.interrupt()).stdout).toMatch(/^Stopped: \d+ URLs/m);
  expect(survivors()).toEqual([]);
});

test('with no nats-server to be had, it says why and crawls the same web embedded', async () => {
  const cwd = scratch();
  const ended = await petrimesh(['demo', '--port', 0], {
    cwd,
    env: { PATH: cwd, PETRIMESH_CACHE: cwd, PETRIMESH_OFFLINE: '1' },
  });
  expect(ended).toMatchObject({ status: 0, stdout: expect.stringMatching(SUMMARY) });
  expect(ended.stderr).toMatch(
    /No nats-server 2.10.23 or later can be had \(PETRIMESH_OFFLINE.*one process on SQLite instead/,
  );
  expect(readLines(join(cwd, '.petrimesh/demo.jsonl'))).toHaveLength(516);
});
