import {
  after,
  type Duration,
  type Part,
  type Place,
  place,
  subnet,
  transition,
  type Use,
  type UseOptions,
} from 'petrimesh';
import { z } from 'zod';
import { Checks, EARLY, Key, nothing } from './common.js';

/** The phases follow each other in this order. After `probing` comes `closed` or `tripped`. */
const Phase = z.enum(['closed', 'tripped', 'open', 'half-open', 'probing']);
const State = z.object({ key: Key, phase: Phase, passes: z.boolean(), failures: z.number() });
type State = z.infer<typeof State>;

/** A try that was cancelled or interrupted says nothing of the service, and has no verdict. */
const Verdict = z.object({ key: Key, isProbe: z.boolean(), failed: z.boolean().nullable() });

function inPhase(key: Key, phase: State['phase'], failures = 0): State {
  return { key, phase, passes: phase === 'closed' || phase === 'half-open', failures };
}

/** After `failures` failed tries in a row nothing starts for `cooldown`. Then one try decides whether the others may. */
export function circuitBreaker<const K extends string = never>(
  name: string,
  options: { key?: K; failures: number; cooldown: Duration },
): Part<NoInfer<K>, 'failed'> & { readonly state: Place<State> } {
  const checks = new Checks(`Circuit breaker '${name}'`, options, ['key', 'failures', 'cooldown']);
  checks.field('key', options.key);
  checks.count('failures', options.failures, 1);
  const cooldownMs = checks.duration('cooldown', options.cooldown);
  const judged = (state: State, { key, isProbe, failed }: z.infer<typeof Verdict>): State => {
    if (isProbe) return inPhase(key, failed === null ? 'half-open' : failed ? 'tripped' : 'closed');
    if (state.phase !== 'closed' || failed === null) return state;
    const failures = failed ? state.failures + 1 : 0;
    return failures < options.failures ? inPhase(key, 'closed', failures) : inPhase(key, 'tripped');
  };
  return subnet(name, () => {
    const state = place('state', State, { key: 'key', default: (key) => inPhase(key, 'closed') });
    const verdicts = place('verdicts', Verdict, { key: 'key' });
    const cooldowns = place('cooldowns', z.object({ key: Key }), { key: 'key', background: true });
    const transitions = [
      transition('count', EARLY)
        .take('verdict', verdicts)
        .update('state', state, ({ verdict, state }) => judged(state, verdict))
        .put({}, nothing),
      transition('open', EARLY)
        .update('state', state, { on: { phase: { is: 'tripped' } } }, ({ state }) => inPhase(state.key, 'open'))
        .put({ cooldown: cooldowns }, ({ state: { key } }) => ({ cooldown: after(cooldownMs, { key }) })),
      transition('half_open', EARLY)
        .take('cooldown', cooldowns)
        .update('state', state, ({ state }) => inPhase(state.key, 'half-open'))
        .put({}, nothing),
    ];
    const use = ({ failed }: UseOptions): Use<State> => ({
      ...{ place: state, when: { passes: true }, puts: [verdicts] },
      start: (old) => (old.phase === 'half-open' ? inPhase(old.key, 'probing') : old),
      ended({ key, phase }, { binding, result, put }) {
        let verdict: boolean | null = null;
        try {
          if (result.ok || result.error.kind === 'threw' || result.error.kind === 'timeout')
            verdict = failed ? Boolean(failed(binding, result)) : !result.ok;
        } finally {
          // Also if `failed` throws, or a probe would never end.
          put(verdicts, { key, isProbe: phase === 'probing', failed: verdict });
        }
      },
    });
    return { transitions, state, key: options.key, options: ['failed'] as const, use };
  });
}
