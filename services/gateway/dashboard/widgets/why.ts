/** Why a transition does not fire: at all, for a key, or with one token. */
import type { Why } from '../../../../libs/admin/client/why.js';
import type { TokenView } from '../../../../libs/partition/requests/requests.js';
import { link } from '../address.js';
import { hasStatus, query } from '../api.js';
import { type Child, failure, faint, html } from '../dom.js';
import { moment } from '../format.js';
import type { Place, Watch } from '../watch.js';
import { code } from './value.js';

interface Question {
  readonly transition: string;
  /** As it was typed. */
  readonly key?: string | null;
  readonly token?: string;
}

const line = (...parts: Child[]) => html('div', {}, ...parts);

export async function whyOf(watch: Watch, { transition, key, token }: Question): Promise<HTMLElement> {
  const name = html('b', {}, link(transition, { transition }));
  try {
    const why = await watch.call<Why>(`/why${query({ transition, key, token })}`);
    const whose = token === undefined && why.key !== null ? ` for key ${JSON.stringify(why.key)}` : '';
    return html(
      'div',
      { class: 'why' },
      line(name, ` ${verdictOf(why, token !== undefined)}${whose} on ${why.partition}.`),
      ...why.reasons.flatMap(linesOf),
      why.wakesAt && line(`A delay ends at ${moment(why.wakesAt)}.`),
      Object.keys(why.binding).length > 0 &&
        html('div', { class: 'faint' }, 'It gets that far with ', code(why.binding)),
      !why.complete && line('Not every token was tried.'),
    );
  } catch (error) {
    const hasGone = token !== undefined && hasStatus(error, 404);
    return html(
      'div',
      { class: 'why' },
      name,
      hasGone ? line('The token has gone since it was listed.') : failure(error),
    );
  }
}

function verdictOf({ enabled, reasons }: Why, ofToken: boolean): string {
  if (enabled) return `can ${ofToken ? 'take it' : 'fire'}, and waits only for its turn`;
  if (reasons.every(({ is }) => is === 'down')) return 'could not be asked';
  return ofToken ? 'cannot take it' : 'cannot fire';
}

function linesOf({ is, text, holders = [] }: Why['reasons'][number]): HTMLElement[] {
  return [
    line(text, is === 'pause' && ' ', is === 'pause' && link('See the pauses', { tab: 'Pauses' })),
    ...holders.map(({ is, id, transition, partition }) =>
      line(
        `Held by ${is} `,
        link(id, { tab: is === 'incident' ? 'Incidents' : 'Running', id, transition }),
        transition && ` of ${transition}`,
        ` on ${partition}.`,
      ),
    ),
  ];
}

/** Asks each transition that could take this very token. */
export async function whyWaits(watch: Watch, place: Place, token: TokenView): Promise<HTMLElement[]> {
  const using = (...kinds: string[]) =>
    watch.outline.transitions
      .filter(({ arcs }) => arcs.some((arc) => arc.place === place.name && kinds.includes(arc.kind)))
      .map(({ name }) => name);
  const answers: HTMLElement[] = [];
  for (const transition of using('take', 'update')) answers.push(await whyOf(watch, { transition, token: token.id }));
  if (place.output) answers.push(faint('It is in an output, where it can be claimed from outside.'));
  if (answers.length > 0) return answers;
  const readers = using('read', 'unless', 'cancelledBy');
  const looks = readers.length > 0 ? ` It is looked at by ${readers.join(', ')}.` : '';
  return [faint(`No transition of this net takes from ${place.name}.${looks}`)];
}
