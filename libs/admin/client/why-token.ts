/** Turns a question about one token into questions for partitions: one for each arc that could bind it. */
import { nameInId } from '../../net/compile/compile.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Scalar } from '../../net/place.js';
import type { Hindrance } from '../../partition/firing/start-rule.js';
import type { Answers, Obstacle, WhyRequest } from '../../partition/requests/requests.js';
import { Router } from '../../partition/routing/router.js';
import { holdersOf, type Member } from '../../partition/stored/routing-table.js';
import type { TransitionStructure } from '../../partition/stored/structure.js';
import type { Backend, Deployment } from '../../runtime/backend.js';

export interface Reason {
  readonly is: Exclude<Obstacle['is'], 'token'> | Hindrance['is'] | 'down';
  readonly text: string;
  /** The name of the arc or the guard. */
  readonly name?: string;
  readonly place?: string | undefined;
  readonly holders?: readonly (Answers['whereabouts']['holders'][number] & { readonly partition: string })[];
}

const LAST_DATE = 8.64e15;

export async function questionsAbout(
  backend: Backend,
  { table, places }: Deployment,
  transition: TransitionStructure,
  request: WhyRequest,
  token: string,
) {
  const [, partition, number] = /^(\w+)-(\d{1,15})$/.exec(token) ?? [];
  const holder = holdersOf(table).find(({ id }) => id === partition);
  const id = Number(number);
  const found = holder && (await backend.requests.ask(holder, { is: 'token', transition: transition.id, id }));
  if (!holder || !found)
    throw new PetrimeshError(
      'not-found',
      `No place that '${transition.name}' takes from has that token. It may have been taken, or have got a new id in another partition. List the tokens again.`,
    );
  const { place, value, at, state, holders, early } = found;
  const isLent = places.find((each) => each.id === place)?.lent;
  const questions = transition.arcs.flatMap(([kind, arcPlace], slot) => {
    if (arcPlace !== place || !['take', 'read', 'update'].includes(kind)) return [];
    const key = transition.key?.slot === slot ? (value[transition.key.field] as Scalar) : request.key;
    // Where it would fire: at its key's owner if that is known, and else wherever the token could be.
    const members: readonly Member[] =
      key !== undefined || !transition.key
        ? [new Router(table).ownerOf(key ?? null)]
        : isLent
          ? holdersOf(table)
          : [holder];
    const pinnedAt = (member: Member) => ({ slot, value, at, id: member.id === holder.id ? id : undefined });
    return members.map((member) => [member, { ...request, key, pinned: pinnedAt(member) }] as const);
  });
  const isDelayed = state === 'delayed' && !early;
  const wakesAt = isDelayed && at < LAST_DATE ? new Date(Math.ceil(at)).toISOString() : undefined;
  const about = { is: 'arc', place: nameInId(place) } as const;
  const held = holders.map((each) => ({ ...each, partition: holder.name }));
  const reasons: Reason[] = [
    ...(isDelayed ? [{ ...about, text: `The token is delayed${wakesAt ? ` until ${wakesAt}` : ''}.` }] : []),
    ...(state === 'locked' ? [{ ...about, text: textOfHeld(held[0]), holders: held }] : []),
  ];
  return { questions, reasons, wakesAt, isHeld: state === 'locked' };
}

function textOfHeld(holder: Answers['whereabouts']['holders'][number] | undefined): string {
  if (!holder) return 'The token is set aside for a firing in another partition.';
  if (holder.is === 'incident') return 'An incident holds the token, until an operator releases it.';
  return `A firing has taken the token, and ${holder.waiting ? 'waits for another try' : 'its effect is running'}.`;
}
