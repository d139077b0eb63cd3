import { findNatsServer } from '../../libs/backends/jetstream/server/find.js';

/** Fetches nats-server once, if need be, before tests in several processes want it. */
export default async function setup() {
  await findNatsServer({ say: console.log });
}
