import { Cron } from 'croner';
import { after, many, place, subnet, transition } from 'petrimesh';
import { z } from 'zod';
import { Checks, EARLY, nothing } from './common.js';

/** A tick that would come later than this counts as missed. */
const LATE_MS = 60_000;

interface CronOptions {
  /** A cron pattern, such as '30 2 * * MON-FRI'. A sixth field in front is the second. */
  schedule: string;
  /** Such as 'Europe/Berlin'. By default UTC. */
  timeZone?: string;
  /** What becomes of the ticks that fell while the net was down: one for all of them (the default), each, or none. */
  missed?: 'once' | 'all' | 'skip';
  /** It ends after so many ticks. A scenario for `verify` needs this. */
  times?: number;
}

/** Returns the function that gives the first time after a given one, if there is any. */
export function nextTimeOf(checks: Checks, option: string, pattern: string, timezone = 'UTC') {
  checks.that(typeof pattern === 'string', `${option} must be a cron pattern, such as '@daily' or '30 2 * * *'.`);
  checks.attempt('timeZone', () => new Intl.DateTimeFormat('en', { timeZone: timezone }));
  // A job at fixed times runs once on a day when its time occurs twice or not at all.
  const schedule = checks.attempt(option, () => new Cron(pattern, { timezone, fixedTimeRule: 'no-wildcard' }));
  const next = (time: number) => schedule.nextRun(new Date(time))?.getTime();
  checks.that(checks.attempt(option, () => next(0)) !== undefined, `${option} names no time that exists. Correct it.`);
  return next;
}

/** Puts a token in its place `ticks` at each time of the schedule, once for the whole net. `at` is that time. */
export function cron(name: string, options: CronOptions) {
  const checks = new Checks(`Cron '${name}'`, options, ['schedule', 'timeZone', 'missed', 'times']);
  const { schedule, timeZone = 'UTC', missed = 'once', times = Number.MAX_SAFE_INTEGER } = options;
  const next = nextTimeOf(checks, 'schedule', schedule, timeZone);
  checks.that(['once', 'all', 'skip'].includes(missed), "missed is 'once', 'all' or 'skip'.");
  checks.count('times', times, 1);
  const current = `${schedule} in ${timeZone}`;
  const timerAfter = (time: number, now: number, count: number) => {
    const at = count < times ? next(time) : undefined;
    return at === undefined ? [] : [after(at - now, { key: name, schedule: current, at, count })];
  };
  return subnet(name, () => {
    const Armed = z.object({ key: z.string(), schedule: z.string() });
    const armed = place('armed', Armed, { key: 'key', default: (key) => ({ key, schedule: '' }) });
    const timers = place('timers', Armed.extend({ at: z.number(), count: z.number() }), {
      key: 'key',
      unique: ['schedule'],
      background: true,
    });
    const ticks = place('ticks', z.object({ at: z.number() }));
    const transitions = [
      transition('arm', EARLY)
        .update('armed', armed, { on: { key: { is: name } } }, () => ({ key: name, schedule: current }))
        .guard('the schedule is new', ({ armed }) => armed.schedule !== current)
        .put({ timer: many(timers) }, (_, { now }) => ({ timer: timerAfter(now, now, 0) })),
      transition('disarm', EARLY)
        .take('timer', timers, { early: true })
        .guard('the schedule has changed', ({ timer }) => timer.schedule !== current)
        .put({}, nothing),
      transition('tick')
        .take('timer', timers)
        .guard('the schedule is current', ({ timer }) => timer.schedule === current)
        .put({ tick: many(ticks), timer: many(timers) }, ({ timer: { at, count } }, { now }) => {
          const isMissed = now - at > LATE_MS;
          const tick = isMissed && missed === 'skip' ? [] : [{ at }];
          return { tick, timer: timerAfter(isMissed && missed !== 'all' ? now : at, now, count + tick.length) };
        }),
    ];
    return { transitions, ticks };
  });
}
