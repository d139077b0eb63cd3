/**
 * Follows docs/tutorial.md from top to bottom, as a reader would. `npx vitest run test/tutorial -u` redraws its pictures.
 *
 * A comment before a block says what is special about it: `file: NAME` is saved or patched, `fails` must exit with an
 * error, `serves` is left running, and `finished` is typed once the net has nothing more to do.
 */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from './support/api.js';
import { Command, ROOT } from './support/command.js';
import { project } from './support/project.js';

const BLOCK = /^(?:<!-- (?<mark>\w+)(?:: (?<file>\S+))? -->\n)?```(?<language>\w*)\n(?<text>[\s\S]*?)^```$/;
const PICTURE = /^!\[.*\]\((?<picture>.*)\)$/;
const NO_TITLE = '<!-- biome-ignore-all lint/a11y/noSvgWithoutTitle: the page gives the alternative text -->\n';

const page = readFileSync(`${ROOT}docs/tutorial.md`, 'utf8');
const steps = Array.from(page.matchAll(new RegExp(`${BLOCK.source}|${PICTURE.source}`, 'gm')), ({ groups }) => groups);

const timeless = (text) => text.replace(/\b[\d.]+ s\b/g, 'some seconds');

/** The commands of a block. In a `console` block each comes with the beginning of what it prints. */
function commandsOf({ language, text }) {
  if (language === 'sh') return Array.from(text.matchAll(/^.+$/gm), ([line]) => ({ line, output: '' }));
  expect(language, `A block that is neither a file nor commands:\n${text}`).toBe('console');
  return Array.from(text.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm), ([, line, output]) => ({ line, output }));
}

function patched(source, diff) {
  const before = diff.replace(/^\+.*\n/gm, '').replace(/^./gm, '');
  const after = diff.replace(/^-.*\n/gm, '').replace(/^./gm, '');
  expect(source.split(before), `The file should have these lines once:\n${before}`).toHaveLength(2);
  return source.replace(before, () => after);
}

test('the tutorial works as it is written, and its pictures are current', async () => {
  const cwd = project();
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  // Any free port will do, and the later commands are told which.
  const env = { PETRIMESH_PORT: '0', PETRIMESH_URL: undefined };
  const shell = (line) => new Command(['-ec', line], { program: ['sh'], cwd, env });
  let server: Command;
  let api: Api;

  for (const { mark, file, language, text, picture } of steps) {
    if (picture) {
      await expect(NO_TITLE + read('kitchen.svg')).toMatchFileSnapshot(`${ROOT}docs/${picture}`);
    } else if (mark === 'file') {
      writeFileSync(join(cwd, file), language === 'diff' ? patched(read(file), text) : text);
    } else if (mark === 'serves') {
      server = shell(text);
      env.PETRIMESH_URL = await server.url();
      api = new Api(env.PETRIMESH_URL, 'kitchen');
    } else {
      if (mark === 'finished') await api.rest();
      // project() has installed the package. test/deploy tests a real install.
      const commands = commandsOf({ language, text }).filter(({ line }) => !line.startsWith('npm install'));
      for (const { line, output } of commands) {
        const { status, stdout, stderr } = await shell(line).ended;
        expect(status !== 0, `${line} ended with ${status}:\n${stdout}${stderr}`).toBe(mark === 'fails');
        expect(timeless(stdout).slice(0, timeless(output).length), line).toBe(timeless(output));
      }
    }
  }

  expect(Object.keys((await api.rest()).partitions)).toEqual(['p1', 'p2', 'p3']);
  await server.interrupt();
});

test('every picture of the tutorial is on the page', () => {
  expect(steps.flatMap(({ picture }) => picture ?? [])).toEqual(
    readdirSync(`${ROOT}docs/tutorial`).map((name) => `tutorial/${name}`),
  );
});
