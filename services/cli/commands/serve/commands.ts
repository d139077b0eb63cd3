/** The commands that run a net, or a part of a cluster. */

import { type Command, Option } from 'commander';
import { MAX_PARTITIONS } from '../../../../libs/partition/routing/changes.js';
import { addCommand, duration, flag, flags, wholeNumber } from '../../../command/flags.js';

export function addServingCommands(root: Command): void {
  addCommand(
    root,
    'run <file>',
    'run a net and its HTTP API: on SQLite, over NATS with --partitions, or on PostgreSQL',
    [
      ...flags.net(),
      flag('--until-finished', 'stop with a summary once the net is finished or stuck'),
      ...flags.session(),
    ],
  ).action(async (file, given) => (await import('./run.js')).run(file, given));

  addCommand(root, 'worker <file>', 'own one partition of a net, or stand by for it', [
    flag('--partition <name>', 'the partition to own').makeOptionMandatory(),
    ...flags.store(),
    ...flags.storeWait(),
    flag('--partitions <a,b,c>', 'the first routing table, if the net has none yet; a new name joins the table'),
    flag('--dedicated', 'join as a partition that owns only the keys pinned to it'),
    ...flags.net(),
    flags.replicas(),
    flag(
      '--lease <duration>',
      "how long the owner's event loop may be blocked before a standby takes over (default: 10s)",
      duration,
    ),
    flag('--disk-dir <folder>', 'where to keep the local copy of disk places (default: ~/.cache/petrimesh/disk)'),
    flags.grace(),
    flags.history(),
    flag('--health-port <number>', 'serve /healthz and /readyz there', wholeNumber(1, 65_535)),
    flag('--host <address>', 'the address for that').default('127.0.0.1'),
    ...flags.common(),
  ]).action(async (file, given) => (await import('./worker.js')).worker(file, given));

  addCommand(root, 'gateway', 'serve the HTTP API for every net on a NATS or a PostgreSQL', [
    ...flags.store(),
    ...flags.storeWait(),
    ...flags.listen(),
    ...flags.common(),
  ]).action(async (given) => (await import('./gateway.js')).gateway(given));

  addCommand(root, 'scale <file>', "bring a net's partitions and pins to what is given, and wait for the moves", [
    new Option('--partitions <n>', 'so many share the keys: p1, p2 and so on')
      .argParser(wholeNumber(1, MAX_PARTITIONS))
      .makeOptionMandatory(),
    new Option('--dedicated <json>', 'dedicated partitions and their keys: {"vip": ["example.com"]}'),
    new Option('--only-remove', 'only drain and remove the others, before their workers go'),
    new Option(
      '--follow <statefulset>',
      'keep running, with a partition for each of its pods, and --partitions at least',
    ),
    new Option('--standbys <statefulset>', 'with --follow: give this one as many pods'),
    new Option('--service-account <dir>', "with --follow: where the pod's Kubernetes token is").default(
      '/var/run/secrets/kubernetes.io/serviceaccount',
    ),
    ...flags.store(),
    ...flags.storeWait(),
    ...flags.net(),
    ...flags.common(),
  ]).action(async (file, given) => (await import('./scale.js')).scale(file, given));
}
