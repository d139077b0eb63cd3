/** The applications that come with Petrimesh. Each owns its commands and routes, and the command and the gateway only mount them. */

import type { Command } from 'commander';
import type { RouteSet } from '../gateway/route.js';

export interface Application {
  /** It stands for `netFile` wherever a command takes a net's file. */
  readonly name: string;
  readonly netFile: URL;
  addCommands(root: Command): void;
  /** Routes that every gateway serves, since a gateway cannot tell which code a net runs. */
  routes?(): Promise<RouteSet>;
}

const mounted = new Map<string, Application>();

export function mount(root: Command, application: Application): void {
  mounted.set(application.name, application);
  application.addCommands(root);
}

export function bundledNetFile(name: string): URL | undefined {
  return mounted.get(name)?.netFile;
}

export function mountedRoutes(): Promise<RouteSet[]> {
  return Promise.all([...mounted.values()].flatMap(({ routes }) => routes?.() ?? []));
}
