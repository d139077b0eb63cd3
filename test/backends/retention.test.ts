import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, petrimesh } from '../support/command.js';
import { eventually, scratch, scratchFile } from '../support/scratch.js';

const NET = `import { configurable, net, place, transition } from 'petrimesh';
import { z } from 'zod';
export default configurable(z.object({ keep: z.string().optional() }), ({ keep }) => {
  const Note = z.object({ n: z.number() });
  const [notes, brief, lasting] = [place('notes', Note), place('brief', Note, { archive: true, keep }), place('lasting', Note, { archive: true })];
  const file = transition('file').take('note', notes).put({ brief, lasting }, ({ note }) => ({ brief: note, lasting: note }));
  return net('files', { transitions: [file], inputs: [notes] });
});`;

test('an archive forgets what is older than its retention and no other does, on SQLite and then on NATS', async () => {
  const [file, data] = [scratchFile('net.ts', NET), scratch()];
  let n = 0;
  for (const [flags, kept] of [
    [[], [1]],
    [['--set', 'keep=300ms'], []],
    [['--set', 'keep=1h', '--partitions', 1], [3]],
    [['--set', 'keep=300ms', '--partitions', 1], []],
  ]) {
    const command = new Command(['run', file, '--data', data, '--port', 0, ...flags]);
    const api = new Api(await command.url(), 'files');
    await api.put('notes', [{ n: ++n }]);
    expect((await api.rest()).places).toMatchObject({ brief: n, lasting: n });
    await eventually(
      'the old ones had gone',
      async () => (await api.values('brief')).map((note) => note.n).join() === kept.join(),
    );
    expect(await api.values('lasting')).toHaveLength(n);
    if (n > 2)
      expect((await petrimesh(['backup', `${scratch()}/b`, '--url', api.gateway, '--json'])).json.archived).toBe(
        n + kept.length,
      );
    await command.interrupt();
  }
});
