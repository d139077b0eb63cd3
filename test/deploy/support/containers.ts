/** Containers as plain processes. Each has a loopback address for a network, and a folder for a file system. */
import { randomInt } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Command, ROOT } from '../../support/command.js';
import { natsProgram } from '../../support/nats.js';
import { ownPostgres, serverFile, serverFolder, sql } from '../../support/postgres.js';
import { scratch } from '../../support/scratch.js';

/** What the official image does with these two variables. */
async function startPostgres(address, { POSTGRES_USER: user, POSTGRES_HOST_AUTH_METHOD: method }) {
  const folder = serverFolder();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const hba_file = serverFile(folder, 'hba', `host all admin samenet trust\nhost all all samenet ${method}\n`);
  const server = await ownPostgres({ listen_addresses: address, port: 5432, hba_file });
  const admin = `postgres://admin@${address}:5432/postgres`;
  await sql(admin, `create role ${user} superuser login`);
  await sql(admin, `create database ${user} owner ${user}`);
  return server;
}

export class Containers {
  private readonly prefix = `127.${randomInt(1, 255)}.${randomInt(0, 255)}`;
  private readonly names = [];
  private readonly folder = scratch();

  /** A name keeps its address, as DNS would find it again. */
  addressOf(name) {
    if (!this.names.includes(name)) this.names.push(name);
    return `${this.prefix}.${this.names.indexOf(name) + 2}`;
  }

  /**
   * `mounts` maps each mount's path to its files. A folder outlives its container, as a volume does.
   * `resolve` gives the name behind a host, and must throw for one that it does not know.
   */
  async start({ name, image, args, env, mounts, resolve }) {
    const root = join(this.folder, name);
    const localised = (text) =>
      Object.keys(mounts)
        .reduce((now, path) => now.replace(new RegExp(`(?<=^|"|sslrootcert=)${path}(?=/|"|$)`, 'g'), root + path), text)
        .replaceAll('0.0.0.0', this.addressOf(name))
        .replace(/(?<=:\/\/(?:[^@/"]*@)?)[a-z][\w.-]*(?=:\d+(?:["/]|$))/g, (host) => this.addressOf(resolve(host)));
    for (const [path, files] of Object.entries(mounts)) {
      mkdirSync(root + path, { recursive: true });
      for (const [file, text] of Object.entries(files)) {
        mkdirSync(dirname(join(root, path, file)), { recursive: true });
        writeFileSync(join(root, path, file), localised(text));
      }
    }
    if (image.startsWith('postgres:')) return startPostgres(this.addressOf(name), env);
    if (!/^(nats|petrimesh):/.test(image)) throw new Error(`There is no stand-in for the image ${image}`);
    return new Command(args.map(localised), {
      env: Object.fromEntries(Object.entries(env).map(([key, value]) => [key, localised(value)])),
      cwd: `${ROOT}test/nets`,
      ...(image.startsWith('nats:') && { program: [await natsProgram()] }),
    });
  }
}
