import type { Why } from '../../../libs/admin/client/why.js';
import { query } from './api.js';
import { code, html, link } from './dom.js';
import type { Watch } from './watch.js';

/** Explains why a transition does not fire. `key` is JSON or plain text, as the route takes it. */
export async function whyOf(watch: Watch, transition: string, key: string | undefined): Promise<HTMLElement> {
  const line = (...parts: Parameters<typeof html>[2][]) => html('p', {}, ...parts);
  try {
    const { enabled, reasons, binding, wakesAt, partition, complete } = await watch.call<Why>(
      `/why${query({ transition, key })}`,
    );
    return html(
      'div',
      { class: 'why' },
      line(
        html('b', {}, link(transition, { transition })),
        enabled ? ' can fire, and waits only for its turn' : ' cannot fire',
        ` on ${partition}.`,
      ),
      ...reasons.flatMap(({ text, holders = [] }) => [
        line(text),
        ...holders.map(({ is, id, transition, partition }) =>
          line(`Held by ${is} `, link(id, { tab: 'Mend' }), transition && ` of ${transition}`, ` on ${partition}.`),
        ),
      ]),
      wakesAt && line(`A delay ends at ${new Date(wakesAt).toLocaleString()}.`),
      Object.keys(binding).length > 0 && line('It gets that far with ', code(binding)),
      !complete && line('Not every token was tried.'),
    );
  } catch (error) {
    return html('div', { class: 'why' }, (error as Error).message);
  }
}
