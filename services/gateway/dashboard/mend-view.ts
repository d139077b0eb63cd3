/** Incidents, pauses and running firings, and what an admin can do about each. */
import type { FiringView } from '../../../libs/partition/requests/requests.js';
import type { IncidentView } from '../../../libs/partition/state/incidents.js';
import type { Pause } from '../../../libs/partition/stored/facts.js';
import { act, query } from './api.js';
import { button, code, html, link, show, span, table } from './dom.js';
import type { View, Watch } from './watch.js';

const MAX_INCIDENTS = 50;
const MAX_FIRINGS = 25;

export function mendView(watch: Watch): View {
  const element = html('div', { class: 'page' });
  const actionButton = (
    label: string,
    done: string,
    method: string,
    path: string,
    { body, question }: { body?: unknown; question?: string } = {},
  ) =>
    button(
      label,
      path + JSON.stringify(body),
      () => (!question || confirm(question)) && act(done, () => watch.call(path, method, body)).then(refresh),
    );
  const named = (transition: string | null) => transition && link(transition, { transition });

  const incidentRow = ({ id, transition, partition, at, message, tokens }: IncidentView) => {
    const path = `/incidents/${id}/release`;
    const held = tokens.map(({ id, place, value }) => {
      const discard = {
        body: { discard: [id] },
        question: `Discard this token of ${place} for good, and release the rest?`,
      };
      return html(
        'div',
        { class: 'row' },
        place,
        code(value),
        actionButton('Discard', 'Discarded.', 'POST', path, discard),
      );
    });
    return [
      named(transition),
      partition,
      `${span(Math.max(0, Date.now() - at))} ago`,
      html('div', {}, message, ...held),
      actionButton('Release', 'Released.', 'POST', path),
    ];
  };
  const pauseRow = ({ transition, key }: Pause) => [
    named(transition) ?? 'all',
    key === null ? 'all' : code(key),
    actionButton(
      'Resume',
      'Resumed.',
      'DELETE',
      `/pauses${query({ transition, key: key === null ? null : JSON.stringify(key) })}`,
    ),
  ];
  const firingRow = ({ id, transition, partition, startedAt, binding, waiting, attempt }: FiringView) => [
    ...[
      named(transition),
      partition,
      waiting ? `waits for try ${attempt}` : span(Math.max(0, Date.now() - (startedAt ?? Date.now()))),
      html('span', { title: id }, code(binding)),
    ],
    actionButton('Cancel', 'Cancelled.', 'DELETE', `/firings/${id}`, {
      question: `Cancel this firing of ${transition}?`,
    }),
  ];

  async function refresh(): Promise<void> {
    const [{ incidents }, { firings }, pauses] = await Promise.all([
      watch.call<{ incidents: IncidentView[] }>(`/incidents?limit=${MAX_INCIDENTS}`),
      watch.call<{ firings: FiringView[] }>(`/firings?limit=${MAX_FIRINGS}`),
      // One partition keeps the list, and the rest of this page is needed most when that is down.
      watch.call<{ pauses: Pause[] }>('/pauses').then(
        ({ pauses }) => table(['Transition', 'Key', ''], pauses.map(pauseRow), 'Nothing is paused.'),
        (error) => html('p', { class: 'down' }, error.message),
      ),
    ]);
    show(
      element,
      html('h2', {}, `Incidents: ${incidents.length < MAX_INCIDENTS ? incidents.length : watch.marking.incidents}`),
      table(['Transition', 'Partition', 'When', 'Cause and tokens', ''], incidents.map(incidentRow)),
      html('h2', {}, 'Pauses'),
      pauses,
      html(
        'p',
        {},
        actionButton('Pause the whole net', 'Paused the whole net.', 'PUT', '/pauses', {
          question: 'Let no more firings start?',
        }),
      ),
      html('h2', {}, `Running firings: ${firings.length < MAX_FIRINGS ? firings.length : watch.marking.running}`),
      table(['Transition', 'Partition', ' For', 'Tokens', ''], firings.map(firingRow)),
    );
  }
  return { element, refresh };
}
