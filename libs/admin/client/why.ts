/** Joins what the partitions know into one answer to "why does it not fire?". */

import { MAX_KEYS } from '../../engine/search/key-lists.js';
import { notFound } from '../../net/checks.js';
import { nameInId } from '../../net/compile/compile.js';
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import { WHOLE_NET } from '../../net/flatten/use.js';
import type { Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import type { Obstacle, WhyRequest } from '../../partition/requests/requests.js';
import { Router } from '../../partition/routing/router.js';
import { holdersOf, type Member } from '../../partition/stored/routing-table.js';
import type { Backend, Deployment } from '../../runtime/backend.js';
import { questionsAbout, type Reason } from './why-token.js';

export interface Why {
  readonly transition: string;
  readonly key: Scalar | null;
  readonly partition: string;
  /** Whether nothing stands in its way. */
  readonly enabled: boolean;
  readonly reasons: readonly Reason[];
  /** What the arcs before the obstacle had bound. */
  readonly binding: Obstacle['binding'];
  /** When a delay ends that may change the answer. */
  readonly wakesAt: string | null;
  /** False if it has not tried every token. */
  readonly complete: boolean;
}

export async function explain(
  backend: Backend,
  deployment: Deployment,
  name: string,
  key: Scalar | undefined,
  token?: string,
): Promise<Why> {
  const { table, transitions = [] } = deployment;
  const transition = transitions.find((each) => each.name === name);
  if (!transition)
    throw notFound(
      'transition',
      name,
      transitions.map((each) => each.name),
    );
  if (!transition.key && key !== undefined)
    throw new PetrimeshError('input', `Transition '${name}' has no key. Leave the key out.`);
  const request = { is: 'why', transition: transition.id, key, elsewhere: [] } as const;
  const members = transition.key && key === undefined ? holdersOf(table) : [new Router(table).ownerOf(key ?? null)];
  const about = token === undefined ? undefined : await questionsAbout(backend, deployment, transition, request, token);
  const questions = about?.questions ?? members.map((member) => [member, request] as const);
  const answers = await Promise.all(questions.map(([member, each]) => explainAt(backend, deployment, member, each)));
  const { step: _, ...best } = answers.reduce((a, b) => (b.step > a.step ? b : a));
  const down = answers
    .filter(({ step, partition }) => step < 0 && partition !== best.partition)
    .flatMap(({ reasons }) => reasons);
  // A held token's other obstacles would mislead: what holds it has the tokens that go with it.
  const reasons = about?.isHeld ? about.reasons : [...(about?.reasons ?? []), ...best.reasons, ...down];
  return {
    transition: name,
    ...best,
    enabled: best.enabled && !about?.reasons.length,
    reasons,
    wakesAt: about?.wakesAt ?? best.wakesAt,
  };
}

/**
 * Asks one partition. If tokens that it lacks could be borrowed from others, it is asked again with samples of those,
 * so that it names what would stop the transition even after the loan.
 */
async function explainAt(backend: Backend, deployment: Deployment, member: Member, first: WhyRequest) {
  const asked = new Set<string>();
  for (let request = first; ; ) {
    const answer = await unlessDown(backend.requests.ask(member, request));
    const trouble = answer ? undefined : (await unlessDown(backend.requests.presence(member)))?.trouble;
    const {
      obstacle = null,
      key = first.key ?? null,
      complete = false,
      hindrances = [down(member.name, trouble)],
    } = answer ?? {};
    const found =
      obstacle?.place && obstacle.is !== 'token' ? await locateTokens(backend, deployment, member, obstacle) : [];
    const more = found.flatMap(({ member: holder, answer }) =>
      holder.id === member.id ? [] : (answer?.samples ?? []),
    );
    const question = JSON.stringify([obstacle?.place, obstacle?.where]);
    if (more.length > 0 && !asked.has(question) && asked.size < MAX_ROUNDS) {
      asked.add(question);
      const shown = more.map((value) => ({ place: obstacle?.place as string, value, at: 0 }));
      request = { ...request, elsewhere: [...request.elsewhere, ...shown] };
      continue;
    }
    const missing = found.flatMap(({ member, answer }) => (answer ? [] : down(member.name)));
    const reasons = [...(obstacle ? [reasonFor(obstacle, found)] : []), ...hindrances, ...missing];
    const wakesAt = Math.min(obstacle?.wakesAt ?? Infinity, ...found.map(({ answer }) => answer?.wakesAt ?? Infinity));
    return {
      step: answer ? (obstacle?.step ?? Infinity) : -1,
      key: key as Scalar | null,
      partition: member.name,
      enabled: reasons.length === 0,
      reasons,
      binding: obstacle?.binding ?? {},
      wakesAt: wakesAt < LAST_DATE ? new Date(Math.ceil(wakesAt)).toISOString() : null,
      complete,
    };
  }
}

/** One for each arc that a transition may have, and one for each key that an arc may name. */
const MAX_ROUNDS = 30 + MAX_KEYS;
const LAST_DATE = 8.64e15;

function down(partition: string, trouble?: string): Reason {
  const cause = trouble ? `cannot write to its store. ${trouble}` : 'does not answer. Start its worker.';
  return { is: 'down', text: `Partition '${partition}' ${cause}` };
}

/** Asks for the tokens that an arc needs: at this partition, or at all of them if the arc may borrow. */
async function locateTokens(
  backend: Backend,
  { table }: Deployment,
  at: Member,
  { place, where: all, early, remote, part }: Obstacle,
) {
  // A part's token is shown whatever its state. Its key comes first.
  const where = part ? all.slice(0, 1) : all;
  const [owner = ''] = (place as string).split('\n');
  const theirs = remote && owner !== table.net ? (await backend.registry.deployment(owner))?.table : undefined;
  const members = remote ? [...holdersOf(table), ...(theirs ? holdersOf(theirs) : [])] : [at];
  const request = { is: 'whereabouts', place: place as string, where, early } as const;
  return Promise.all(
    members.map(async (member) => ({ member, answer: await unlessDown(backend.requests.ask(member, request)) })),
  );
}

function reasonFor(
  { is, name, place: id, where, need, part, isYoung }: Obstacle,
  found: Awaited<ReturnType<typeof locateTokens>>,
): Reason {
  if (id === null) return { is: 'guard', name, text: `The guard '${name}' does not hold.` };
  const place = nameInId(id);
  const values = where.map(([field, value]) => `${field} = ${JSON.stringify(value as Value)}`);
  if (is === 'token')
    return {
      is: 'arc',
      name,
      place,
      text: `The arc '${name}' ${values.length > 0 ? `takes only tokens with ${values.join(', ')}` : "does not name this token's key"}.`,
    };
  if (isYoung) return { is, name, place, text: `The time to live of the token in '${place}' has not ended.` };
  if (part) {
    const [, key] = where[0] ?? [];
    const whose = key === WHOLE_NET ? '' : ` for key ${JSON.stringify(key)}`;
    const [state] = found.flatMap(({ answer }) => answer?.samples ?? []);
    const shown = state ? `is ${JSON.stringify(state)}` : 'is on its way between partitions';
    return { is, name: part, place, text: `'${part}' lets no more start${whose} at present. Its state ${shown}.` };
  }
  const tokens = `in '${place}'${values.length > 0 ? ` with ${values.join(', ')}` : ''}`;
  const counts = (['available', 'delayed', 'locked'] as const).flatMap((state) => {
    const count = found.reduce((sum, { answer }) => sum + (answer?.[state] ?? 0), 0);
    return count > 0 ? `${count} ${state}` : [];
  });
  const holders = found.flatMap(
    ({ member, answer }) => answer?.holders.map((holder) => ({ ...holder, partition: member.name })) ?? [],
  );
  const among = found.some(({ answer }) => answer?.partial) ? ', among as many as could be looked at' : '';
  const there = `${counts.length > 0 ? counts.join(', ') : 'none'}${among}`;
  const text =
    is === 'unless'
      ? `It waits until there is no token ${tokens}. Present: ${there}.`
      : `The arc '${name}' needs ${need === 1 ? 'a token' : `${need} tokens`} ${tokens}. Present: ${there}.`;
  const retrying = holders.find(({ waiting }) => waiting)?.transition;
  const ofRetry = retrying
    ? ` A firing holds one while it waits for another try: ask why of '${retrying}.retry.again'.`
    : '';
  return { is, text: text + ofRetry, ...(is === 'arc' && { name }), place, holders };
}
