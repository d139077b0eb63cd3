// Each token fires again and again, ten times a second, so a key's load is set by how many tokens it has.
import { after, net, place, transition } from 'petrimesh';
import { z } from 'zod';

export const beats = place('beats', z.object({ key: z.string() }), { key: 'key', background: true });
const tick = transition('tick')
  .take('beat', beats)
  .put({ beat: beats }, ({ beat }) => ({ beat: after(100, beat) }));

export default net('metronomes', { transitions: [tick], inputs: [beats] });
