import { expect } from 'vitest';
import { Api } from './api.js';
import { Command, netFile } from './command.js';
import { range } from './scratch.js';

export const HOARD = netFile('hoard');

export const itemsFrom = (first, count, more = {}) => range(count).map((i) => ({ id: first + i, ...more }));

export async function runHoard(flags, options = {}) {
  const command = new Command(['run', HOARD, '--port', 0, ...flags], options);
  const api = Object.assign(new Api(await command.url(), 'hoard'), { command });
  return api;
}

export async function fill(api, count, more = {}, atOnce = 10_000) {
  for (let first = 0; first < count; first += atOnce)
    expect((await api.put('items', itemsFrom(first, Math.min(atOnce, count - first), more))).status).toBe(200);
}

export const openGate = (api, count = 1) =>
  api.put(
    'gates',
    range(count).map((gate) => ({ gate })),
  );

export async function kill({ command }) {
  command.killAll();
  await command.ended;
}
