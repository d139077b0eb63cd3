import { net, place, transition } from 'petrimesh';
import { z } from 'zod';

const urls = place('urls', z.object({ url: z.string() }), { key: 'url' });
const statuses = place('statuses', z.object({ url: z.string(), status: z.number() }), { archive: true });

const probe = transition('probe')
  .take('target', urls)
  .effect(async ({ target }) => (await fetch(target.url)).status, { timeout: '5s' })
  .put({ line: statuses }, ({ target }, { result }) => ({
    line: { url: target.url, status: result.value },
  }));

export default net('prober', { transitions: [probe], inputs: [urls] });
