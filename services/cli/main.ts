#!/usr/bin/env node
import { CommanderError } from 'commander';
import { isPetrimeshError } from '../../libs/net/errors.js';
import { EXIT, exitStatusOf, Interrupted } from '../command/exit.js';
import { limitHeapGrowth } from '../command/heap.js';
import { program } from './program.js';

// A closed pipe, as after `| head`, must not end the process halfway through a shutdown.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

limitHeapGrowth();

try {
  await program().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else {
    process.exitCode = exitStatusOf(error);
    if (isPetrimeshError(error)) console.error(`petrimesh: ${error.message}`);
    else if (!(error instanceof Interrupted)) console.error('petrimesh failed unexpectedly:', error);
  }
}

// A net's code may have left timers or sockets open, so the process is ended, once its output has drained.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit();
