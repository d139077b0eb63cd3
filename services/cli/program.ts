/** Puts the commands together. Each family's `commands.ts` has its flags, and loads a command's code only when that runs, to keep start-up short. */

import { createRequire } from 'node:module';
import { Command } from 'commander';
import { mount } from '../command/applications.js';
import { databuildApplication } from '../databuild/application.js';
import { crawlerApplication } from '../scraper/application.js';
import { addOperatingCommands } from './commands/operate/commands.js';
import { addPartitionCommands } from './commands/partitions/commands.js';
import { addProjectCommands } from './commands/project/commands.js';
import { addServingCommands } from './commands/serve/commands.js';
import { addStoreCommands } from './commands/stores/commands.js';
import { addStudyCommands } from './commands/study/commands.js';

export function program(): Command {
  const { version, description } = createRequire(import.meta.url)('petrimesh/package.json');
  const root = new Command('petrimesh').description(description).version(version).exitOverride();
  addProjectCommands(root);
  addServingCommands(root);
  addOperatingCommands(root);
  addStoreCommands(root);
  addPartitionCommands(root);
  addStudyCommands(root);
  mount(root, crawlerApplication);
  mount(root, databuildApplication);
  return root;
}
