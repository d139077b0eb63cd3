/** The command that starts a project. */

import type { Command } from 'commander';
import { addCommand } from '../../../command/flags.js';

export function addProjectCommands(root: Command): void {
  addCommand(root, 'init [folder]', 'start a project: a net, a scenario, a test, a Dockerfile and a guide', []).action(
    async (folder) => (await import('./init.js')).init(folder),
  );
}
