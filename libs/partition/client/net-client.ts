import { createHash } from 'node:crypto';
import { quoted } from '../../net/checks.js';
import { isScalar, isTimed } from '../../net/colour.js';
import { PetrimeshError } from '../../net/errors.js';
import { DELAY } from '../../net/place.js';
import type { IncidentView, PutRequest, TokenView } from '../requests.js';
import { type Member, Router } from '../routing.js';
import type { PlaceStructure } from '../stored/structure.js';
import { takeCensus } from './census.js';
import { detail, type MarkingSummary, summarise } from './marking-view.js';
import { type Deployment, type Mesh, unlessDown } from './mesh.js';
import { MOST_PER_PAGE, type Page, readPage } from './pages.js';

const MOST_KEY_LENGTH = 255;

export interface TokenQuery {
  readonly key?: unknown;
  readonly partition?: string | undefined;
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
}

/** Reads and feeds one running net by names alone. The gateway, the commands and `run` all go through it. */
export class NetClient {
  private constructor(
    private readonly mesh: Mesh,
    private readonly deployment: Deployment,
  ) {}

  static async open(mesh: Mesh, net: string): Promise<NetClient> {
    const deployment = await mesh.deployment(net);
    if (!deployment) throw notFound('net', net, await mesh.nets());
    return new NetClient(mesh, deployment);
  }

  async marking(): Promise<MarkingSummary> {
    return summarise(this.deployment, await takeCensus(this.mesh, this.deployment));
  }

  async partitionMarking(name: string) {
    const member = this.member(name);
    const census = await takeCensus(this.mesh, this.deployment);
    const report = census.partitions.find((counted) => counted.member.id === member.id)?.report;
    if (!report) throw new PetrimeshError('unavailable', `Partition '${name}' does not answer. Start its worker.`);
    const { missing } = summarise(this.deployment, census);
    return { partition: name, places: detail(this.deployment, census, member, report), missing };
  }

  async partitions() {
    const { epoch, partitions } = this.deployment.table;
    const describe = async (member: Member) => {
      const presence = await unlessDown(this.mesh.presence(member));
      return {
        name: member.name,
        up: presence !== undefined,
        pid: presence?.pid ?? null,
        host: presence?.host ?? null,
      };
    };
    return { epoch, moving: false, partitions: await Promise.all(partitions.map(describe)) };
  }

  async page(name: string, { key, partition, limit = 100, cursor }: TokenQuery = {}): Promise<Page> {
    const place = this.place(name);
    checkLimit(limit);
    if (key !== undefined && (place.key === null || !isScalar(key))) {
      const cause =
        place.key === null ? `Place '${name}' is a pool, and has no key` : 'A key is a string, number or boolean';
      throw new PetrimeshError('input', `${cause}. Leave the key out, or correct it.`);
    }
    const { table } = this.deployment;
    // A lent token may be anywhere, and an archived one stays where it was put.
    const homes =
      key === undefined || place.lent || place.archive ? table.partitions : [new Router(table).ownerOf(key)];
    return readPage(this.mesh, place, partition === undefined ? homes : [this.member(partition)], {
      key,
      limit,
      cursor,
    });
  }

  /** Every page. It throws rather than leave out a partition. */
  async *tokens(place: string, key?: unknown): AsyncGenerator<TokenView> {
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page: Page = await this.page(place, { key, limit: MOST_PER_PAGE, cursor });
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
  async put(name: string, puts: readonly unknown[], remember?: { key: string; keepMs?: number }): Promise<boolean> {
    const place = this.place(name);
    const key = remember?.key;
    if (key !== undefined && (key.length === 0 || key.length > MOST_KEY_LENGTH || !key.isWellFormed())) {
      throw new PetrimeshError('input', `An idempotency key must have 1 to ${MOST_KEY_LENGTH} whole characters.`);
    }
    const tokens = puts.map((put) => (isTimed(put) ? put.token : put));
    const delays = puts.some(isTimed) ? puts.map((put) => (isTimed(put) ? put[DELAY] : 0)) : undefined;
    const idempotency = remember && { ...remember, digest: digestOf([place.id, tokens, delays]) };
    const request: PutRequest = { is: 'put', place: place.id, tokens, delays, idempotency };
    return (await this.mesh.ask(new Router(this.deployment.table).ownerOf(key ?? ''), request)).repeated;
  }

  async incidents(limit = 100): Promise<{ incidents: IncidentView[]; missing: string[] }> {
    checkLimit(limit);
    const { partitions } = this.deployment.table;
    const lists = await Promise.all(
      partitions.map((each) => unlessDown(this.mesh.ask(each, { is: 'incidents', limit }))),
    );
    const incidents = lists.flatMap((list) => list ?? []).sort((a, b) => a.at - b.at);
    const missing = partitions.filter((_, i) => !lists[i]).map((member) => member.name);
    return { incidents: incidents.slice(0, limit), missing };
  }

  /** Discards the tokens with these ids, and releases the incident's others to be tried again (S10). */
  async release(id: string, discard: readonly string[] = []): Promise<void> {
    const member = this.deployment.table.partitions.find((each) => id.startsWith(`${each.id}-`));
    if (!member) throw new PetrimeshError('not-found', 'There is no such incident. Use an id from the list of them.');
    const numberIn = (text: string) =>
      (text.startsWith(`${member.id}-`) && Number(text.slice(member.id.length + 1))) || 0;
    await this.mesh.ask(member, { is: 'release', incident: numberIn(id), discard: discard.map(numberIn) });
  }

  private place(name: string): PlaceStructure {
    const places = this.deployment.places.filter((place) => !place.external);
    const place = places.find((each) => each.name === name);
    if (!place)
      throw notFound(
        'place',
        name,
        places.map((each) => each.name),
      );
    return place;
  }

  private member(name: string): Member {
    const { partitions } = this.deployment.table;
    const member = partitions.find((each) => each.name === name);
    if (!member)
      throw notFound(
        'partition',
        name,
        partitions.map((each) => each.name),
      );
    return member;
  }
}

function checkLimit(limit: number): void {
  if (Number.isInteger(limit) && limit >= 1 && limit <= MOST_PER_PAGE) return;
  throw new PetrimeshError(
    'input',
    `limit must be a whole number from 1 to ${MOST_PER_PAGE}. Use the cursor for more.`,
  );
}

function notFound(what: string, name: string, known: readonly string[]): PetrimeshError {
  return new PetrimeshError('not-found', `There is no ${what} '${name}'. Use one of: ${quoted(known)}.`);
}

/** The same for equal data, whatever the order of its fields. */
function digestOf(data: unknown): string {
  const sorted = (_: string, value: unknown) => {
    if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  try {
    return createHash('sha256').update(JSON.stringify(data, sorted)).digest('base64').slice(0, 22);
  } catch {
    throw new PetrimeshError('input', 'A token is cyclic, nested too deeply or not plain data. Use plain data.');
  }
}
