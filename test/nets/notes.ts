// Notes go straight to an archive. A tray holds two, and nothing empties it.
import { net, place, transition } from 'petrimesh';
import { z } from 'zod';

const Note = z.object({ id: z.union([z.string(), z.number()]), text: z.string().optional(), data: z.any().optional() });

export const notes = place('notes', Note, { key: 'id' });
export const tray = place('tray', Note, { capacity: 2 });
export const filed = place('filed', Note, { key: 'id', archive: true, ...(process.env.KEEP && { keep: '1s' }) });

const file = transition('file')
  .take('note', notes)
  .put({ note: filed }, ({ note }) => ({ note }));

export default net("it's; notes", { transitions: [file], inputs: [notes, tray], outputs: [tray] });
