/** Breadth first through a state space, so that the first trace to each failure is a shortest one. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import type { Flaw, Step, Violation } from '../../net/scenarios/trace.js';
import { Random } from '../../sim/random.js';
import { Graph } from './graph.js';
import { IntList } from './int-list.js';
import { LimitReached, type Space } from './space.js';
import { StateSet } from './state-set.js';

export interface Progress {
  readonly phase: 'unfolding' | 'search' | 'random walks';
  /** While unfolding, the bindings so far. */
  readonly states: number;
  /** Found, and not yet looked at. */
  readonly waiting: number;
  readonly violations: number;
  readonly bytes: number;
}

export interface SearchOptions {
  readonly maxStates: number;
  readonly maxBytes: number;
  readonly liveness: boolean;
  readonly stopAtFirst: boolean;
  /** False leaves out the random walks that follow a limit. */
  readonly walks?: boolean;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

export interface Counterexample extends Violation {
  /** False for one that a random walk found. */
  readonly shortest: boolean;
  /** Where the trace ends. */
  readonly marking: Readonly<Record<string, readonly string[]>>;
  /** For `endless`: steps that lead from there back to it. */
  readonly loop?: readonly Step[];
  /** For a failure that needs back pressure: over what capacities were counted. */
  readonly capacities?: 'net' | 'key';
  /** Its steps are those of a timed search. */
  readonly timed?: boolean;
}

/** A stored state, and the steps of a walk from it. */
interface Position {
  readonly state: number;
  readonly walk: readonly number[];
}

/** How much work, counted in words of states, is done between two checks of the clock and the limits. */
const WORK_BETWEEN_CHECKS = 50_000;
const MAX_STAGED_WORDS = 4096;
const YIELD_EVERY_MS = 100;
const WALK_STEPS = 2000;
const ALL_WALKS_STEPS = 200_000;
/** Bounds the walks where states are large. */
const ALL_WALKS_WORK = 20_000_000;
const HEAP_SHARE = 0.7;

export class Search {
  readonly states = new StateSet();
  readonly graph: Graph | undefined;
  /** By transition: 1 if it fires anywhere. */
  readonly fired: Uint8Array;
  edges = 0;
  deadMarkings = 0;
  walkedSteps = 0;
  /** Why the search is incomplete, if it is. */
  limit: string | undefined;
  private readonly flaws = new Map<string, Flaw & Position>();
  private readonly heapAtStart = getHeapStatistics().used_heap_size;
  private examined = 0;
  private walk: number[] = [];
  private at = 0;
  private nextYieldAt = 0;

  constructor(
    readonly space: Space,
    private readonly options: SearchOptions,
  ) {
    this.graph = options.liveness ? new Graph() : undefined;
    this.fired = new Uint8Array(space.transitions.length);
  }

  get bytes(): number {
    return this.states.bytes + (this.graph?.bytes ?? 0) + (this.space.bytes ?? 0);
  }

  /** `start` writes the first state, as `Space.start` does. */
  async run(start = () => this.space.start()): Promise<void> {
    const { space, states } = this;
    const length = start();
    states.stage(space.next, length);
    states.addStaged(-1, undefined);
    await this.goOn([]);
  }

  /** After a complete search: looks again at states whose steps have changed, and at all that is new beyond them. */
  async goOn(changed: readonly number[]): Promise<void> {
    const { space, states, graph } = this;
    try {
      this.setHeapCheck(() => this.checkLimits());
      if (graph && changed.length > 0) {
        const targets = new IntList();
        const edgesOf = (state: number) => {
          targets.length = 0;
          this.followAll(state, states.load(state, space), targets);
          return [state, targets.data.slice(0, targets.length)] as const;
        };
        graph.replace(new Map(changed.map(edgesOf)));
        graph.firsts.length--;
      }
      while (this.examined < states.size) {
        this.expandSome();
        await this.pause('search');
      }
      this.graph?.firsts.push(this.graph.targets.length);
    } catch (error) {
      if (!(error instanceof LimitReached)) throw error;
      this.limit = error.message;
      if (this.options.walks !== false) await this.walkRandomly();
    }
    this.setHeapCheck(() => {});
  }

  counterexamples(): Counterexample[] {
    return Array.from(this.flaws.values(), ({ state, walk, ...flaw }) => this.counterexample(flaw, state, walk));
  }

  /** It leaves the last state loaded. */
  counterexample(flaw: Flaw, state: number, walk: readonly number[] = []): Counterexample {
    const { space, states } = this;
    const steps: number[] = [];
    for (let at = state; at > 0; at = states.parents.data[at]!) {
      states.load(states.parents.data[at]!, space);
      let step = 0;
      for (let length = space.follow(0); !states.equals(at, space.next, length); ) length = space.follow(++step);
      steps.push(step);
    }
    steps.reverse().push(...walk);
    const real = space.traceOf?.(steps);
    states.load(0, space);
    const trace = steps.map((step) => {
      const shown = space.describe(step);
      advance(space, step);
      return shown;
    });
    const shortest = !real && walk.length === 0 && state <= this.examined;
    return { ...flaw, trace: real ?? trace, shortest, marking: space.marking() };
  }

  private expandSome(): void {
    const { space, states, graph } = this;
    for (let work = 0; work < WORK_BETWEEN_CHECKS && this.examined < states.size; this.examined++) {
      const state = this.examined;
      const steps = states.load(state, space);
      this.at = state;
      if (space.checkState(this.found)) graph?.ends.push(state);
      if (this.options.stopAtFirst && this.flaws.size > 0) throw new LimitReached('It stopped at the first failure.');
      if (steps === 0) this.deadMarkings++;
      graph?.firsts.push(graph.targets.length);
      work += 8 + this.followAll(state, steps, graph?.targets);
      this.edges += steps;
      if (states.size > this.options.maxStates) this.checkLimits();
    }
    if (this.examined < states.size) this.checkLimits();
  }

  /** Stores what the steps of the loaded state lead to, and returns how much work that was. */
  private followAll(state: number, steps: number, targets: IntList | undefined): number {
    const { space, states, fired } = this;
    let work = 0;
    for (let step = 0; step < steps; step++) {
      const length = space.follow(step);
      const transition = space.transitionOf(step);
      if (transition >= 0) fired[transition] = 1;
      work += 8 + length;
      if (states.stage(space.next, length) < MAX_STAGED_WORDS) continue;
      states.addStaged(state, targets);
      this.checkLimits();
    }
    states.addStaged(state, targets);
    if (targets && space.isAdded)
      for (let step = 0; step < steps; step++)
        if (space.isAdded(step)) targets.data[targets.length - steps + step]! ^= -1;
    return work;
  }

  private setHeapCheck(check: () => void): void {
    if (this.space.heapMonitor) this.space.heapMonitor.check = check;
  }

  private checkLimits(): void {
    const { maxStates, maxBytes } = this.options;
    const smaller = 'Make the scenario smaller, look for a place or field that grows without end, or raise the limit.';
    if (this.states.size > maxStates) {
      throw new LimitReached(`It met the limit of ${maxStates.toLocaleString('en')} states. ${smaller}`);
    }
    if (this.lacksMemory(maxBytes - this.bytes)) {
      throw new LimitReached(`It met its memory limit of ${Math.round(maxBytes / 2 ** 20)} MiB, or Node's. ${smaller}`);
    }
  }

  /**
   * Whether the tables or the heap, which holds tokens and bindings, have grown too large. The heap's first 64 MiB of
   * growth and half of the rest are assumed to be garbage.
   */
  private lacksMemory(allowed: number, share = HEAP_SHARE): boolean {
    const { used_heap_size: used, heap_size_limit: heapLimit } = getHeapStatistics();
    return allowed < 0 || used > heapLimit * share || (used - this.heapAtStart - 2 ** 26) / 2 > allowed;
  }

  /** After a limit: looks for failures by random walks from states that were found but not examined. It stores no states. */
  private async walkRandomly(): Promise<void> {
    const { space, states, options } = this;
    const random = new Random(1);
    this.nextYieldAt = 0;
    const checkHeap = () => {
      if (this.lacksMemory(this.options.maxBytes * 1.25, HEAP_SHARE + 0.1)) throw new LimitReached();
    };
    this.setHeapCheck(checkHeap);
    try {
      for (let work = 0; this.walkedSteps < ALL_WALKS_STEPS && work < ALL_WALKS_WORK; ) {
        if (options.stopAtFirst && this.flaws.size > 0) return;
        checkHeap();
        await this.pause('random walks');
        this.at = random.integer(Math.min(this.examined, states.size - 1), states.size - 1);
        this.walk = [];
        let steps = states.load(this.at, space);
        for (; this.walk.length < WALK_STEPS && work < ALL_WALKS_WORK; this.walkedSteps++) {
          space.checkState(this.found);
          work += 100 + steps;
          if (steps === 0) break;
          const step = random.integer(0, steps - 1);
          if (space.transitionOf(step) >= 0) this.fired[space.transitionOf(step)] = 1;
          this.walk.push(step);
          const length = space.follow(step);
          steps = space.load(space.next, 0, length);
          work += 4 * length;
        }
      }
    } catch (error) {
      if (!(error instanceof LimitReached)) throw error;
    }
  }

  /** Runs an analysis of the whole graph, if there is one. If that is interrupted, the search counts as incomplete. */
  async thenAnalyse<T>(analyse: () => Promise<T[]>): Promise<T[]> {
    try {
      return this.limit ? [] : await analyse();
    } catch (error) {
      if (!(error instanceof LimitReached)) throw error;
      this.limit = error.message;
      return [];
    }
  }

  /** For long work after the search. It throws `LimitReached` at an interruption. */
  async breathe(): Promise<void> {
    if (performance.now() < this.nextYieldAt) return;
    await this.pause('search');
    if (this.options.signal?.aborted) throw new LimitReached('It was interrupted.');
  }

  /** Now and then reports progress and yields to the event loop, so that a signal can interrupt the search. */
  private async pause(phase: Progress['phase']): Promise<void> {
    const { signal, onProgress } = this.options;
    if (performance.now() >= this.nextYieldAt) {
      const states = this.states.size;
      onProgress?.({ phase, states, waiting: states - this.examined, violations: this.flaws.size, bytes: this.bytes });
      await nextTurn();
      this.nextYieldAt = performance.now() + YIELD_EVERY_MS;
    }
    if (signal?.aborted && this.examined < this.states.size) throw new LimitReached('It was interrupted.');
  }

  private readonly found = (flaw: Flaw): void => {
    const id = `${flaw.kind} ${flaw.name}`;
    if (!this.flaws.has(id)) this.flaws.set(id, { ...flaw, state: this.at, walk: [...this.walk] });
  };
}

/** Loads the state that the step leads to, and returns how many lead on from there. */
export function advance(space: Space, step: number): number {
  const length = space.follow(step);
  return space.load(space.next, 0, length);
}
