import { notFound, quoted } from '../../net/checks.js';
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import { DELAY, type Scalar } from '../../net/place.js';
import { isTimed } from '../../net/tokens/colour.js';
import type { Where } from '../../partition/messaging/messages.js';
import {
  type Answer,
  ELSEWHERE,
  type FiringView,
  type Measured,
  type PauseRequest,
  type PutRequest,
  type Request,
  type SettleRequest,
  type TokenView,
} from '../../partition/requests/requests.js';
import { memberNamed } from '../../partition/routing/changes.js';
import { Router } from '../../partition/routing/router.js';
import type { IncidentView } from '../../partition/state/incidents.js';
import type { Pause } from '../../partition/stored/facts.js';
import { holdersOf, type Key } from '../../partition/stored/routing-table.js';
import type { PlaceStructure } from '../../partition/stored/structure.js';
import type { Backend, Deployment } from '../../runtime/backend.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { type HistoryPage, type HistoryQuery, readHistory } from '../history/history.js';
import { takeCensus } from './census.js';
import { type Claim, claim, settle } from './claims.js';
import { digestOf } from './digest.js';
import { generatedKeyFor } from './generated-key.js';
import { checkKeyOf, keyedPlaces, readKeyAmong, readValue, readWhere } from './keys.js';
import { askAll, type ListQuery, listPage } from './lists.js';
import { detail, type MarkingSummary, summarise } from './marking-view.js';
import { checkLimit, MAX_PER_PAGE, type Page, readPage } from './pages.js';
import { checkKey, Partitions } from './partitions.js';
import { joinParts, type PartsView } from './parts.js';
import { explain, type Why } from './why.js';

const MAX_KEY_LENGTH = 255;

export interface TokenQuery {
  readonly key?: unknown;
  /** Fields, and the values that they must have. */
  readonly where?: Where | undefined;
  readonly partition?: string | undefined;
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
}

export interface IdempotencyOptions {
  readonly key: string;
  /** For how long the key is remembered. */
  readonly keepMs?: number;
  /** The caller generated the key for this call alone, so it may be changed to one that a suitable partition owns. */
  readonly generated?: boolean;
}

export interface Paused {
  readonly paused: boolean;
  /** False if it was so already. */
  readonly changed: boolean;
  /** As it was read. */
  readonly key: Scalar | null;
  /** The pauses that now hold some of what was named. */
  readonly holding: readonly Pause[];
}

interface Listed {
  readonly next: string | null;
  readonly missing: string[];
}

/** Reads and feeds one running net by names alone. The gateway, the commands and `run` all go through it. */
export class NetClient {
  readonly partitions: Partitions;

  /** It reads the routing table afresh for each call, since that may change at any time. `by` names the caller in the history. */
  constructor(
    readonly backend: Backend,
    readonly net: string,
    readonly by?: string,
  ) {
    this.partitions = new Partitions(backend, net, by);
  }

  async marking(): Promise<MarkingSummary> {
    const deployment = await this.deployment();
    return summarise(deployment, await takeCensus(this.backend, deployment));
  }

  async partitionMarking(name: string) {
    const deployment = await this.deployment();
    const member = memberNamed({ partitions: holdersOf(deployment.table) }, name);
    const census = await takeCensus(this.backend, deployment);
    const report = census.partitions.find((counted) => counted.member.id === member.id)?.report;
    if (!report) throw new PetrimeshError('unavailable', `Partition '${name}' does not answer. Start its worker.`);
    const { missing } = summarise(deployment, census);
    return { partition: name, places: detail(deployment, census, member, report), missing };
  }

  async page(name: string, query: TokenQuery = {}): Promise<Page> {
    const deployment = await this.deployment();
    const place = placeNamed(deployment, name);
    const { partition, limit = 100, cursor } = query;
    const [key, where] = [readValue(query.key, [place]), readWhere(query.where, [place])];
    checkLimit(limit);
    checkKeyOf(place, key);
    const { table } = deployment;
    // Archived tokens never move, so removed partitions are read too. Sorting keeps cursors valid when the table
    // changes.
    const all = place.archive
      ? [...holdersOf(table), ...table.retired].sort((a, b) => (a.id < b.id ? -1 : 1))
      : holdersOf(table);
    if (partition !== undefined) memberNamed({ partitions: all }, partition);
    const anywhere = key === undefined || place.lent || place.archive || table.move || partition !== undefined;
    const members = anywhere
      ? all.filter(({ name }) => name === (partition ?? name))
      : [new Router(table).ownerOf(key)];
    return readPage(this.backend, place, members, {
      where: key === undefined ? where : [[place.key as string, key], ...where],
      limit,
      cursor,
    });
  }

  /** Every page. It throws rather than leave out a partition. */
  async *tokens(place: string, key?: unknown, where?: Where): AsyncGenerator<TokenView> {
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page: Page = await this.page(place, { key, where, limit: MAX_PER_PAGE, cursor });
      if (page.missing.length > 0) {
        throw new PetrimeshError(
          'unavailable',
          `Partitions ${quoted(page.missing)} do not answer. Start their workers.`,
        );
      }
      yield* page.tokens;
      cursor = page.next;
    }
  }

  /** Resolves once all have landed, durably. Returns whether the key had been used for these tokens before. */
  async put(
    name: string,
    puts: readonly unknown[],
    options?: IdempotencyOptions,
    traceparent?: string,
  ): Promise<boolean> {
    const deployment = await this.deployment();
    const place = placeNamed(deployment, name);
    const tokens = puts.map((put) => (isTimed(put) ? put.token : put));
    const key = options?.generated
      ? await generatedKeyFor(this.backend, deployment.table, place, tokens[0], options.key)
      : options?.key;
    if (key !== undefined && (key.length === 0 || key.length > MAX_KEY_LENGTH || !key.isWellFormed())) {
      throw new PetrimeshError('input', `An idempotency key must have 1 to ${MAX_KEY_LENGTH} whole characters.`);
    }
    const delays = puts.some(isTimed) ? puts.map((put) => (isTimed(put) ? put[DELAY] : 0)) : undefined;
    const idempotency =
      key === undefined ? key : { key, keepMs: options?.keepMs, digest: digestOf([place.id, tokens, delays]) };
    const request: PutRequest = {
      is: 'put',
      place: place.id,
      tokens,
      delays,
      idempotency,
      ...(traceparent && { traceparent }),
    };
    return (await this.askOwner(key ?? null, request, deployment)).repeated;
  }

  async pauses(): Promise<readonly Pause[]> {
    const { table } = await this.deployment();
    return this.backend.requests.ask(new Router(table.move?.from ?? table).home, { is: 'pauses' });
  }

  /** For the whole net, a transition, a key, or both. Resolves once every partition has stored the change. */
  async setPaused(
    { transition, key: given }: { transition?: string; key?: unknown },
    paused: boolean,
  ): Promise<Paused> {
    const deployment = await this.deployment();
    const existing =
      paused || given === undefined ? [] : ((await unlessDown(this.pauses())) ?? []).map(({ key }) => key);
    const key =
      given === undefined ? given : checkKey(readKeyAmong(given, keyedPlaces(deployment, transition), existing));
    const answer = await this.askOwner(null, { is: 'pause', transition, key, paused }, deployment);
    const overlaps = (pause: Pause) =>
      (pause.transition ?? transition) === (transition ?? pause.transition ?? undefined) &&
      (pause.key ?? key) === (key ?? pause.key ?? undefined);
    const holding = ((await unlessDown(this.pauses())) ?? []).filter(overlaps);
    return { paused, changed: answer?.changed ?? true, key: key ?? null, holding };
  }

  async incidents(limit = 100, query: ListQuery = {}): Promise<{ incidents: IncidentView[] } & Listed> {
    checkLimit(limit);
    const { items, ...rest } = await listPage(this.backend, (await this.deployment()).table, 'incidents', limit, query);
    return { incidents: items, ...rest };
  }

  /** Discards the tokens with these ids, and releases the incident's others to be tried again (S10). */
  async release(id: string, discard: readonly string[] = []): Promise<void> {
    const member = holdersOf((await this.deployment()).table).find((each) => id.startsWith(`${each.id}-`));
    if (!member) throw new PetrimeshError('not-found', 'There is no such incident. Use an id from the list of them.');
    const numberIn = (text: string) =>
      (text.startsWith(`${member.id}-`) && Number(text.slice(member.id.length + 1))) || 0;
    const { by } = this;
    await this.backend.requests.ask(member, {
      is: 'release',
      incident: numberIn(id),
      discard: discard.map(numberIn),
      by,
    });
  }

  async firings(limit = 100, query: ListQuery = {}): Promise<{ firings: FiringView[] } & Listed> {
    checkLimit(limit);
    const { items, ...rest } = await listPage(this.backend, (await this.deployment()).table, 'firings', limit, query);
    return { firings: items, ...rest };
  }

  /** Its outputs get a result of the kind `cancelled` (S9). A firing keeps its id when it moves, so all are asked. */
  async cancel(firing: string): Promise<void> {
    const { answers, missing } = await this.askAll({ is: 'cancel', firing, by: this.by });
    if (answers.some(({ answer }) => answer)) return;
    if (missing.length > 0)
      throw new PetrimeshError('unavailable', `Partitions ${quoted(missing)} do not answer. Start their workers.`);
    throw new PetrimeshError('not-found', 'There is no such running firing. It may have finished.');
  }

  async why(transition: string, given?: unknown, token?: string): Promise<Why> {
    const deployment = await this.deployment();
    const key = given === undefined ? given : checkKey(readValue(given, keyedPlaces(deployment, transition)));
    return explain(this.backend, deployment, transition, key, token);
  }

  async history({ limit = 100, ...query }: Partial<HistoryQuery> = {}): Promise<HistoryPage> {
    checkLimit(limit);
    const deployment = await this.deployment();
    const [key, where] = [readValue(query.key, keyedPlaces(deployment)), readWhere(query.where, deployment.places)];
    return readHistory(this.backend, deployment, { ...query, limit, key, where });
  }

  async parts(): Promise<PartsView> {
    const { answers, missing } = await this.askAll({ is: 'parts' });
    return { parts: joinParts(answers.map(({ answer }) => answer)), missing };
  }

  async claim(name: string, { key, count, ms }: { key?: unknown; count: number; ms: number }): Promise<Claim> {
    const deployment = await this.deployment();
    const place = placeNamed(deployment, name);
    checkKeyOf(place, key);
    return claim(this.backend, deployment.table, place.id, { key: key as Scalar | undefined, count, ms });
  }

  async settle(name: string, id: string, how: SettleRequest['how']): Promise<void> {
    const deployment = await this.deployment();
    await settle(this.backend, deployment.table, placeNamed(deployment, name).id, id, how, this.by);
  }

  async measures(): Promise<{ partitions: (Measured & { name: string })[]; missing: string[] }> {
    const { answers, missing } = await this.askAll({ is: 'measures' });
    return { partitions: answers.map(({ name, answer }) => ({ name, ...answer })), missing };
  }

  private async askAll<R extends Request>(request: R) {
    return askAll(this.backend, (await this.deployment()).table, () => request);
  }

  deployment(): Promise<Deployment> {
    return deploymentOf(this.backend, this.net);
  }

  /** Follows a key that has moved. A partition answers `elsewhere` only if its table is newer, so the loop ends. */
  private async askOwner<R extends PutRequest | PauseRequest>(
    key: Key,
    request: R,
    deployment: Deployment,
  ): Promise<Exclude<Answer<R>, typeof ELSEWHERE>> {
    for (let { table } = deployment; ; { table } = await this.deployment()) {
      const answer = await this.backend.requests.ask(new Router(table).ownerOf(key), {
        ...request,
        net: this.net,
        by: this.by,
        epoch: table.epoch,
      });
      if (answer !== ELSEWHERE) return answer as Exclude<Answer<R>, typeof ELSEWHERE>;
    }
  }
}

export function placeNamed(deployment: Deployment, name: string): PlaceStructure {
  const places = deployment.places.filter((place) => !place.external);
  const place = places.find((each) => each.name === name);
  if (place) return place;
  throw notFound(
    'place',
    name,
    places.map((each) => each.name),
  );
}
