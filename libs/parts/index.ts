/** `petrimesh/parts`: limits, schedules and queues, written with the public API. */

export { cancellation } from './cancellation.js';
export { circuitBreaker } from './circuit-breaker.js';
export { cron } from './cron.js';
export { fairShare } from './fair-share.js';
export { coalesce, debounce } from './latest.js';
export { budget, rateLimit, semaphore } from './limits.js';
