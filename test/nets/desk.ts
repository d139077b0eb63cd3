// Notes are filed once a stamp of their key comes. The net's name needs escaping in a URL and in a NATS subject.
import { net, place, transition } from 'petrimesh';
import { z } from 'zod';

const key = z.union([z.string(), z.number(), z.boolean()]);
const Note = z.object({ key, n: z.number(), body: z.instanceof(Uint8Array).optional() });

const notes = place('notes', Note, { key: 'key' });
const stamps = place('stamps', z.object({ key }), { key: 'key', capacity: 1000 });
const filed = place('filed', Note, { key: 'key', archive: true });

const file = transition('file')
  .take('note', notes)
  .take('stamp', stamps)
  .put({ note: filed }, ({ note }) => {
    if (note.n < 0) throw new Error('A note cannot be negative');
    return { note };
  });

export default net('front desk/1', { transitions: [file], inputs: [notes, stamps] });
