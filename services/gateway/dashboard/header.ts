/** What every view has above it: the tabs, the net's state, and what is wrong with the picture. */
import { link } from './address.js';
import { byId, type Child, html, show } from './dom.js';
import { counted, moment } from './format.js';
import type { Watch } from './watch.js';

export function showTabs(tabs: readonly string[], current: string): void {
  const tab = (name: string) => link(name, { tab: name }, { 'aria-current': name === current ? 'page' : undefined });
  show(byId('tabs'), ...tabs.map(tab));
}

export function showState(watch: Watch): void {
  const { incidents, running, missing, moving } = watch.marking;
  const { atLeast } = watch;
  const facts: Child[] = [
    statusOf(watch),
    pausesOf(watch),
    `${watch.figure(watch.rate())} firings/s`,
    link(`${watch.figure(running)} running`, { tab: 'Running' }, { class: 'faint' }),
    moving && link('keys are moving', { tab: 'Partitions' }),
    link(atLeast + counted(incidents, 'incident'), { tab: 'Incidents' }, { class: incidents > 0 ? 'stuck' : 'faint' }),
  ];
  show(byId('summary'), ...facts.filter(Boolean).flatMap((fact, i) => [i > 0 && ' · ', fact]));
  showAlert(
    missing.length > 0
      ? `Down: ${missing.join(', ')}. Their tokens and firings are in no count. Start their workers, or remove them: nothing is lost either way.`
      : '',
  );
}

function statusOf({ marking: { status, missing }, pauses }: Watch): Child {
  // The status is only of the partitions that answered.
  if (missing.length > 0)
    return link(`${counted(missing.length, 'partition')} down`, { tab: 'Partitions' }, { class: 'down' });
  const isPaused = pauses?.some(({ transition, key }) => transition === null && key === null);
  return !isPaused && html('span', { class: status }, status);
}

function pausesOf({ pauses }: Watch): Child {
  const badge = (text: string) => link(text, { tab: 'Pauses' }, { class: 'badge paused' });
  if (pauses === undefined) return badge('pauses unknown');
  if (pauses.some(({ transition, key }) => transition === null && key === null)) return badge('the net is paused');
  return pauses.length > 0 && badge(counted(pauses.length, 'pause'));
}

/** The figures that the page still shows are old, and must not pass for new. */
export function showFailure(error: Error, readAt: number | undefined): void {
  show(byId('summary'), html('span', { class: 'down' }, 'state unknown'));
  showAlert(readAt === undefined ? error.message : `${error.message} What is shown is from ${moment(readAt)}.`);
}

export function clearHeader(): void {
  show(byId('tabs'));
  show(byId('summary'));
  showAlert('');
}

function showAlert(text: string): void {
  // A screen reader speaks an alert whenever it is written.
  show(byId('alert'), text);
  byId('alert').hidden = text === '';
}
