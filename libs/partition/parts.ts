/**
 * Builds the parts of a partition, each from the few that it needs, in the order of the folders: a part uses only those
 * above it in this file. Only the engine is filled yet; `recovery.ts` fills the rest.
 */

import { UpdateFunctions } from '../net/updates.js';
import { Completions } from './firing/completions.js';
import { Firings } from './firing/firings.js';
import { InterruptedFirings } from './firing/interrupted-firings.js';
import { Pauses } from './firing/pauses.js';
import { Reruns } from './firing/reruns.js';
import { Retries } from './firing/retries.js';
import { StartRule } from './firing/start-rule.js';
import { Updates } from './firing/updates.js';
import { Loans } from './loans/loans.js';
import { MessageHandler } from './message-handler.js';
import { Arrivals } from './messaging/arrivals.js';
import { Confirmations } from './messaging/confirmations.js';
import { Dispatch } from './messaging/dispatch.js';
import { IncomingShares } from './messaging/incoming-shares.js';
import { Lanes } from './messaging/lanes.js';
import { Links } from './messaging/links.js';
import { Memory } from './messaging/memory.js';
import { Pressure } from './messaging/pressure.js';
import { Visits } from './messaging/visits.js';
import { ImportRouting } from './moves/import-routing.js';
import { KeyReceiver } from './moves/key-receiver.js';
import { KeySender } from './moves/key-sender.js';
import { Moves } from './moves/moves.js';
import { type Replica, type ReplicaOptions, routesOf } from './replica.js';
import { Claims } from './requests/claims.js';
import { Mending } from './requests/mending.js';
import { Metrics } from './requests/metrics.js';
import { Names } from './requests/names.js';
import { Puts } from './requests/puts.js';
import { Queries } from './requests/queries.js';
import { Reporter } from './requests/reporter.js';
import { RequestHandler } from './requests/request-handler.js';
import { RoutedRequests } from './requests/routed-requests.js';
import { Subscriptions } from './requests/subscriptions.js';
import { Directory } from './routing/directory.js';
import { Ownership } from './routing/ownership.js';
import { SignalHandler } from './signal-handler.js';
import { Bootstrap } from './startup/bootstrap.js';
import { DiskMigrations } from './startup/disk-migrations.js';
import { Checkpoints } from './state/checkpoints.js';
import { Defaults } from './state/defaults.js';
import { History } from './state/history.js';
import { Incidents } from './state/incidents.js';
import { Ledger, type Observer } from './state/ledger.js';
import { Lineage } from './state/lineage.js';
import { Load } from './state/load.js';
import { Measures } from './state/measures.js';
import { Receipts } from './state/receipts.js';
import { RunningFirings } from './state/running-firings.js';
import { SuspendedTokens } from './state/suspended-tokens.js';
import type { Tracer } from './state/tracer.js';
import { HISTORY } from './stored/history.js';
import { RECEIPTS } from './stored/manifest.js';
import type { RoutingTable } from './stored/routing-table.js';

export interface PartitionOptions extends ReplicaOptions {
  /** The tables of imported nets, as far as they exist. */
  readonly imports?: readonly RoutingTable[];
  readonly random: () => number;
  readonly observer?: Observer | undefined;
  readonly tracer?: Tracer | undefined;
}

export type Parts = ReturnType<typeof buildParts>;

/** `logged` is false if nothing is stored, and then no facts are made. */
export function buildParts(
  options: PartitionOptions,
  { durable, engine, cancellations, hasDisk }: Replica,
  logged: boolean,
) {
  const { model, self, limits, random, observer, tracer } = options;
  const ownerEpoch = durable.ownerEpoch + 1;

  // routing/
  const directory = new Directory(model, self, routesOf(options, durable));
  const ownership = new Ownership(directory, durable.move);

  engine.ownsKey = (key) => ownership.holds(key);

  // state/
  const ledger = new Ledger(model, engine.marking, durable, logged, observer);
  const running = new RunningFirings(model, ledger, self.id);
  const receipts = new Receipts(ledger, durable.disk.rowsOf(RECEIPTS));
  const checkpoints = new Checkpoints(engine, ledger, receipts, durable.disk.generation, hasDisk);
  const suspended = new SuspendedTokens(engine.marking, engine.pager);
  const incidents = new Incidents(ledger, directory);
  const load = new Load(model, engine.marking, random);
  const measures = new Measures(model, engine.marking);
  const updateFunctions = new UpdateFunctions(limits, engine);
  const defaults = new Defaults(model, engine, ledger, directory, ownership, updateFunctions);
  engine.defaults = defaults;
  const history = new History(self, ledger, limits, durable.archived.get(HISTORY) ?? 0);
  const lineage =
    limits.historyMs > 0 || tracer ? new Lineage(model, self, ledger, running, history, tracer) : undefined;

  // messaging/
  const links = new Links(ledger, model.name, ownerEpoch, limits.outboxBytes);
  const confirmations = new Confirmations(links, ownerEpoch);
  const lanes = new Lanes(ledger, durable);
  const pressure = new Pressure(model, engine, links, lanes);
  const memory = new Memory(model, engine, ledger, links, lanes, running, receipts, incidents);
  const visits = new Visits();
  const { borrowed } = visits;
  const dispatch = new Dispatch(ledger, directory, links, lanes, pressure, visits);
  const arrivals = new Arrivals(model, ledger, directory, incidents, dispatch, borrowed, limits);

  // startup/
  const bootstrap = new Bootstrap(model, engine, ledger, directory, links, confirmations, lanes, pressure, dispatch);
  const diskMigrations = new DiskMigrations(model, ledger, checkpoints, links, dispatch);

  // loans/
  const loans = new Loans(engine, ledger, directory, links, arrivals, dispatch, visits);
  if (engine.pager) {
    engine.pager.use = {
      isNeeded: (token) => loans.needs(token),
      reasonsFor: (token) => suspended.reasonsFor(token),
    };
  }

  // firing/
  const completions = new Completions(
    model,
    engine,
    ledger,
    running,
    incidents,
    dispatch,
    memory,
    measures,
    lineage,
    random,
  );
  const updates = new Updates(ledger, directory, running, dispatch, updateFunctions, borrowed);
  const retries = new Retries(ledger, running, dispatch);
  const firings = new Firings(
    engine,
    ledger,
    running,
    completions,
    updates,
    retries,
    load,
    measures,
    cancellations,
    lineage,
    random,
  );
  const reruns = new Reruns(engine, ledger, directory, running, firings);
  const interrupted = new InterruptedFirings(model, ledger, ownership, running, firings, reruns);
  const pauses = new Pauses(ledger, directory, suspended, links, confirmations, durable.pauses);
  const startRule = new StartRule(
    engine,
    ledger,
    directory,
    ownership,
    running,
    incidents,
    pauses,
    pressure,
    memory,
    reruns,
    loans,
    checkpoints,
  );

  // moves/
  const importRouting = new ImportRouting(model, ledger, directory, ownership, links, confirmations, lanes, loans);
  const keySender = new KeySender(
    model,
    engine,
    ledger,
    directory,
    running,
    firings,
    incidents,
    receipts,
    links,
    confirmations,
    borrowed,
  );
  const keyReceiver = new KeyReceiver(model, ledger, ownership, suspended, incidents, arrivals, interrupted);
  const moves = new Moves(
    engine,
    ledger,
    directory,
    ownership,
    links,
    lanes,
    pauses,
    suspended,
    loans,
    importRouting,
    keySender,
    keyReceiver,
  );

  // requests/
  const names = new Names(model, directory);
  const puts = new Puts(engine, ledger, directory, receipts, links, confirmations, pressure, memory, dispatch, lineage);
  const claims = new Claims(model, ledger, directory, ownership, dispatch, history);
  const routed = new RoutedRequests(
    model,
    engine,
    directory,
    ownership,
    names,
    bootstrap,
    puts,
    pauses,
    diskMigrations,
    history,
  );
  const queries = new Queries(model, engine, self, names, running, firings, incidents, startRule, claims, history);
  const reporter = new Reporter(
    model,
    ledger,
    directory,
    ownership,
    running,
    firings,
    completions,
    incidents,
    links,
    lanes,
    borrowed,
    moves,
    checkpoints,
  );
  const metrics = new Metrics(ownership, running, load, measures, links, memory, moves, checkpoints, history);
  const mending = new Mending(incidents, arrivals, history);
  const subscriptions = new Subscriptions(engine, ledger);
  const requests = new RequestHandler(
    ledger,
    names,
    routed,
    queries,
    subscriptions,
    claims,
    mending,
    reporter,
    metrics,
  );

  // What peers send reaches the parts through these two.
  const shares = new IncomingShares(ownership, arrivals, dispatch, bootstrap);
  const messages = new MessageHandler(
    shares,
    bootstrap,
    loans,
    confirmations,
    importRouting,
    moves,
    keyReceiver,
    receipts,
    pauses,
    links,
  );
  const signals = new SignalHandler(directory, loans, pressure, memory);
  links.listen({
    message: (link, message, current) => void messages.handle(link, message, current),
    signal: (link, signal) => void signals.handle(link, signal),
    sessionEnded: (link) => signals.sessionEnded(link),
  });

  return {
    ...{ model, ownerEpoch, directory, ownership, engine, ledger, running, receipts, suspended, incidents },
    ...{ links, confirmations, lanes, pressure, memory, dispatch, arrivals, bootstrap, loans },
    ...{
      history,
      checkpoints,
      diskMigrations,
      defaults,
      completions,
      updates,
      subscriptions,
      firings,
      reruns,
      interrupted,
      pauses,
      startRule,
      importRouting,
      moves,
      puts,
      claims,
      queries,
      reporter,
      requests,
    },
  };
}
