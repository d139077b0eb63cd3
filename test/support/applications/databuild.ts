import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Api } from '../api.js';
import { Command, ROOT, readLines } from '../command.js';
import { eventually, scratch } from '../scratch.js';

/** A folder whose jobs, by name, each build the refs `name/…` as `plan` says. `raw/…` is external. */
export class Workshop {
  readonly folder = scratch();
  api;

  constructor(jobs, plan = {}) {
    const command = [process.execPath, `${ROOT}test/databuild/job.mjs`];
    const list = Object.entries(jobs).map(([name, job]) => ({
      name,
      match: `^${name}/`,
      command,
      backoff: '20ms',
      ...job,
    }));
    this.write('jobs.json', JSON.stringify({ jobs: list, external: ['^raw/'] }));
    this.write('plan.json', JSON.stringify(plan));
    this.write('log.jsonl');
  }

  write(name, text = '') {
    writeFileSync(join(this.folder, name), text);
  }

  start(...args) {
    const env = { PETRIMESH_SECRET: 'hunter2' };
    return new Command(['databuild', '--jobs', join(this.folder, 'jobs.json'), '--port', 0, ...args], { env });
  }

  async serve(...flags) {
    const command = this.start(...flags);
    this.api = new Api(await command.url(), 'databuild');
    return command;
  }

  /** The jobs' own account. */
  log(what = undefined, ref = undefined) {
    const lines = readLines(join(this.folder, 'log.jsonl'));
    return lines.filter((line) => line.what === (what ?? line.what) && (!ref || line.refs.includes(ref)));
  }

  history(ref) {
    return this.log(undefined, ref)
      .map(({ what }) => what)
      .filter((what) => what !== 'start');
  }

  started(ref, times = 1) {
    return eventually(`${ref} started ${times} time(s)`, () => this.log('start', ref)[times - 1]);
  }

  async want(refs, more = {}) {
    const answer = await this.api.post('/wants', { refs: [refs].flat(), ...more });
    expect(answer).toMatchObject({ status: 200 });
    return answer.body.id;
  }

  until(id, holds) {
    let want: unknown;
    return eventually(
      () => `the want was as expected: ${JSON.stringify(want)}`,
      async () => {
        want = await this.api.get(`/wants/${id}`);
        return want.id && holds(want) && want;
      },
    );
  }

  ended(id) {
    return this.until(id, ({ status }) => status !== 'active');
  }

  async built(refs) {
    expect(await this.ended(await this.want(refs))).toMatchObject({ status: 'satisfied' });
  }

  publish(ref) {
    this.write(`${encodeURIComponent(ref)}.data`);
    return this.api.post('/publications', { refs: [ref] });
  }
}
