/**
 * No container engine is needed: each stage is a folder, and this machine's Node stands in for the base image.
 *
 * @module-tag full
 * @module-tag long
 */
import { mkdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { ROOT } from '../support/command.js';
import { scratch } from '../support/scratch.js';
import { shellIn } from './support/installed.js';

const linesOf = (file) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => /^[^#]/.test(line));

async function build(file, context, images = {}) {
  let image: object;
  for (const line of linesOf(file)) {
    const [, verb, rest] = /^(\w+) (.*)$/.exec(line);
    const words = rest.split(' ');
    if (verb === 'FROM') {
      image = words[0].startsWith('node:') ? { root: scratch(), WORKDIR: '/', USER: '0' } : images[words[0]];
      mkdirSync(join(image.root, 'usr/local/bin'), { recursive: true });
      images[words[2]] = image;
    } else if (verb === 'COPY') {
      const from = words[0].startsWith('--from=') ? images[words.shift().slice('--from='.length)].root : context;
      const target = image.root + resolve(image.WORKDIR, words.pop());
      await shellIn(from).run(
        `mkdir -p $(dirname ${target}) && cp -a ${words.map((word) => `./${word}`).join(' ')} ${target}`,
      );
    } else if (verb === 'RUN') {
      // Only root may give a folder away.
      await shellIn(image.root + image.WORKDIR).run(
        rest.replaceAll(' /', ` ${image.root}/`).replace(/ -[og] \d+/g, ''),
      );
    } else {
      expect(['WORKDIR', 'ENV', 'USER', 'EXPOSE', 'ENTRYPOINT', 'CMD']).toContain(verb);
      image[verb] = rest;
      mkdirSync(image.root + image.WORKDIR, { recursive: true });
    }
  }
  return image;
}

test("the Dockerfile's steps make an image, and the starter's puts a net on top that runs", async () => {
  const context = scratch();
  const [ignored, ...kept] = linesOf(`${ROOT}deploy/Dockerfile.dockerignore`);
  expect(ignored).toBe('*');
  await shellIn(ROOT).run(`tar c ${kept.map((line) => line.slice(1)).join(' ')} | tar x -C ${context}`);
  const petrimesh = await build(`${ROOT}deploy/Dockerfile`, context);
  const start = ({ root, WORKDIR, ENV, ENTRYPOINT, CMD }, ...more) =>
    shellIn(root + WORKDIR, `${root}/usr/local/bin:${process.env.PATH}`).start(
      [ENV, `PETRIMESH_ADMIN_TOKEN=${'a'.repeat(16)}`, ...JSON.parse(ENTRYPOINT), ...JSON.parse(CMD), ...more].join(
        ' ',
      ),
    );
  expect(petrimesh.USER).toMatch(/^[1-9]\d*:/);
  expect(await start(petrimesh).ended).toMatchObject({ status: 0, stdout: /Usage: petrimesh/ });
  await shellIn(petrimesh.root).run(
    'test -d app/.petrimesh && test ! -e opt/petrimesh/node_modules/vitest && test ! -e opt/petrimesh/node_modules/typescript',
  );

  const image = await build(`${ROOT}deploy/starter/Dockerfile`, `${ROOT}deploy/starter`, { petrimesh });
  const api = new Api(await start(image, '--host 127.0.0.1 --port 0').url(), 'runner');
  const { body } = await api.call('/marking', { headers: { authorization: `Bearer ${'a'.repeat(16)}` } });
  expect(body.places).toHaveProperty('machines');
});
