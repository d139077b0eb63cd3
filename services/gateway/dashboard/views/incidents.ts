/** Open incidents, to release one by one or all that match. */
import type { IncidentView } from '../../../../libs/partition/state/incidents.js';
import { link } from '../address.js';
import { segment } from '../api.js';
import { type Child, html } from '../dom.js';
import { counted, moment, span } from '../format.js';
import type { View, Watch } from '../watch.js';
import { actionButton, did, doubt, roleNote } from '../widgets/action.js';
import { keyLink } from '../widgets/keys.js';
import { code } from '../widgets/value.js';
import { type Filter, workList } from '../widgets/work-list.js';

export function incidentsView(watch: Watch, asked: URLSearchParams): View {
  return workList<IncidentView>(watch, asked, {
    tab: 'Incidents',
    route: 'incidents',
    headings: ['Transition', 'Partition', 'When', 'Cause and tokens', ''],
    gone: 'That incident is no longer open.',
    title: () => `Incidents: ${watch.figure(watch.marking.incidents)}`,
    rowOf: (incident) => rowOf(watch, incident),
    tools: (filter, shown) =>
      shown.length > 0 && html('div', { class: 'row' }, releaseAll(watch, filter), roleNote('release or discard')),
  });
}

function rowOf(watch: Watch, { id, transition, partition, at, message, tokens }: IncidentView): Child[] {
  const release = (discard: readonly string[]) => watch.call(`/incidents/${segment(id)}/release`, 'POST', { discard });
  const held = tokens.map(({ id: token, place, value }) => {
    const field = watch.place(place)?.key;
    const discard = actionButton({
      label: 'Discard',
      subject: `${id} ${token}`,
      question: () => `Discard this token of ${place} for good, and release the rest?`,
      run: () => release([token]).then(() => did(`Discarded a token of ${place}, and released incident ${id}.`)),
    });
    const facts = html(
      'div',
      { class: 'row' },
      html('b', {}, place),
      field && value[field] !== undefined && keyLink(value[field]),
      discard,
    );
    return html('div', { class: 'held' }, facts, code(value));
  });
  return [
    transition === null ? 'none' : link(transition, { transition }),
    partition,
    link(`${span(Date.now() - at)} ago`, { tab: 'Incidents', id, transition }, { title: moment(at) }),
    html('div', {}, html('div', { class: 'message' }, message), ...held),
    actionButton({
      label: 'Release',
      subject: id,
      run: () => release([]).then(() => did(`Released incident ${id}. If its cause remains, a new one will follow.`)),
    }),
  ];
}

function releaseAll(watch: Watch, { transition, contains }: Filter): HTMLElement {
  const which = `${transition ? ` of ${transition}` : ''}${contains ? ` that contains ${JSON.stringify(contains)}` : ''}`;
  return actionButton({
    label: which ? 'Release all that match' : 'Release all',
    subject: which,
    question: () => `Release every incident${which}, on all pages?`,
    async run() {
      const body = { transition: transition ?? undefined, contains: contains ?? undefined };
      const { released, missing } = await watch.call<{ released: number; missing: string[] }>(
        '/incidents/release',
        'POST',
        body,
      );
      const says = `Released ${counted(released, 'incident')}.`;
      if (missing.length > 0) return doubt(`${says} ${missing.join(', ')} did not answer, and may still have some.`);
      return released > 0 ? did(says) : doubt('Nothing was released: no incident matches any more.');
    },
  });
}
