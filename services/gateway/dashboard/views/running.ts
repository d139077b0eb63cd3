/** Firings whose effects run, or wait for another try. */
import type { FiringView } from '../../../../libs/partition/requests/requests.js';
import { link } from '../address.js';
import { segment } from '../api.js';
import { type Child, html } from '../dom.js';
import { span } from '../format.js';
import type { View, Watch } from '../watch.js';
import { actionButton, did, roleNote } from '../widgets/action.js';
import { keyLink } from '../widgets/keys.js';
import { code } from '../widgets/value.js';
import { workList } from '../widgets/work-list.js';

export function runningView(watch: Watch, asked: URLSearchParams): View {
  return workList<FiringView>(watch, asked, {
    tab: 'Running',
    route: 'firings',
    headings: ['Transition', 'Partition', 'State', 'Tokens', ''],
    gone: 'That firing is no longer running.',
    title: () => `Running firings: ${watch.figure(watch.marking.running)}`,
    rowOf: (firing) => rowOf(watch, firing),
    tools: (_, shown) => shown.length > 0 && roleNote('cancel'),
  });
}

function stateOf({ startedAt, waiting, attempt, stopping }: FiringView): string {
  if (stopping) return `told to stop (${stopping})`;
  if (waiting) return `waits for try ${attempt}`;
  if (startedAt === null) return 'starting';
  return `running for ${span(Date.now() - startedAt)}${attempt ? `, try ${attempt}` : ''}`;
}

function rowOf(watch: Watch, firing: FiringView): Child[] {
  const { id, transition, partition, key, binding } = firing;
  return [
    link(transition, { transition }),
    partition,
    link(stateOf(firing), { tab: 'Running', id, transition }),
    html('div', {}, key !== null && html('div', {}, keyLink(key)), code(binding)),
    actionButton({
      label: 'Cancel',
      subject: id,
      question: () => `Cancel this firing of ${transition}?`,
      run: () =>
        watch.call(`/firings/${segment(id)}`, 'DELETE').then(() => did(`Told firing ${id} of ${transition} to stop.`)),
    }),
  ];
}
