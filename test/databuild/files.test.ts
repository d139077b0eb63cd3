import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readJobs } from '../../services/databuild/jobs/jobs-file.js';
import { expand } from '../../services/databuild/jobs/refs.js';
import { scratchFile } from '../support/scratch.js';

const YAML =
  'jobs:\n  - name: a\n    match: ^é/\\d\n    command: [sleep, 1.10, no]\n    batch: { max: 30 }\nexternal: [^raw/]\n';
const JSON_TEXT = JSON.stringify(
  {
    jobs: [{ name: 'a', match: '^é/\\d', command: ['sleep', '1.10', 'no'], batch: { max: 30, wait: '1s' } }],
    external: ['^raw/'],
  },
  null,
  '\t',
);

function read(content) {
  const { jobs, checkPrograms } = readJobs(scratchFile('jobs', content));
  checkPrograms();
  return { ...jobs, folder: '' };
}

test('JSON and YAML, however they are saved, give the same jobs', () => {
  expect(read(YAML).all).toMatchObject([{ command: ['sleep', '1.10', 'no'], concurrency: 4, retries: 0 }]);
  for (const text of [YAML, JSON_TEXT]) {
    const endings = ['\r\n', '\r', '\n\n'].map((ending) => text.replaceAll('\n', ending));
    for (const saved of [...endings, `\ufeff${text}`, Buffer.from(`\ufeff${text}`, 'utf16le')])
      expect(read(saved)).toEqual(read(YAML));
  }
});

test('a job may take its fields from another, by a merge key', () => {
  const merged = YAML.replace('- name', '- &first\n    name').replace(
    'external',
    '  - { <<: *first, name: b }\nexternal',
  );
  const [first, second] = read(merged).all;
  expect(second).toEqual({ ...first, name: 'b' });
});

test.each([
  [['name: a', 'name:\u00a0a'], /line 2: it has a no-break space/],
  [['^é/\\d', '^(a'], /line 3: jobs\[0\]\.match is wrong\. Invalid regular expression/],
  [['^raw/', '"*"'], /line 6: external\[0\] is wrong/],
  [['command', 'comand'], /line 4: jobs\[0\]\.comand is an unknown field\. The fields here are: name, match, command/],
  [['max', 'size'], /line 5: jobs\[0\]\.batch\.size is an unknown field/],
  [[/ +command.*\n/, ''], /line 2: jobs\[0\]\.command is missing/],
  [
    ['[sleep, 1.10, no]', 'sleep 1'],
    /line 4: jobs\[0\]\.command is wrong\. Give the program and its arguments as a list/,
  ],
  [['sleep', 'no-such-program'], /line 4: jobs\[0\]\.command names 'no-such-program', which is no program/],
  [['batch: { max: 30 }', 'timeout: 10'], /line 5: jobs\[0\]\.timeout is wrong\. Give a duration with its unit/],
  [['batch: { max: 30 }', 'name: b'], /line 5: Map keys must be unique/],
  [
    ['external', '  - { name: a, match: b, command: [sleep] }\nexternal'],
    /line 6: jobs\[1\]\.name is another job's too/,
  ],
  [['1.10', 'null'], /line 4: null is no value here/],
  [['^raw/', '~'], /line 6: ~ is no value here/],
  [[YAML, ''], /line 1: the content is missing/],
])('%j is refused with its place', (change, message) => {
  expect(() => read(YAML.replace(...change))).toThrow(message);
});

test('a file in another encoding is refused', () => {
  expect(() => read(Buffer.from(YAML, 'latin1'))).toThrow(/its encoding is not UTF-8/);
});

test('a range has each of its days once, in order', () => {
  const dayAt = (n) => new Date(n * 86_400_000).toISOString().slice(0, 10);
  const holds = (first, more) =>
    void expect(expand([`a/${dayAt(first)}..${dayAt(first + more)}/b`, `a/${dayAt(first)}/b`])).toEqual(
      Array.from({ length: more + 1 }, (_, i) => `a/${dayAt(first + i)}/b`),
    );
  fc.assert(fc.property(fc.nat(40_000), fc.nat(800), holds), { seed: 1 });
  expect(() => expand(['a/2026-02-01..2026-01-01'])).toThrow(/ends before it begins/);
  for (const text of ['a/2026-1-1..2026-1-9', 'a/2026-01-01..2026-01-031'])
    expect(() => expand([text])).toThrow(/is no range/);
  expect(() => expand(['a/1900-01-01..2026-01-01'])).toThrow(/more than 10000 refs/);
});
