/** Pausing and resuming, with reports of what each really did. */
import type { Page } from '../../../../libs/admin/client/pages.js';
import type { Pause } from '../../../../libs/partition/stored/facts.js';
import { link } from '../address.js';
import { inTurns, query, segment } from '../api.js';
import { type Child, html, table } from '../dom.js';
import type { Place, Watch } from '../watch.js';
import { actionButton, did, doubt, type Report } from './action.js';
import { keyLink, keyTypesOf, settleKey } from './keys.js';

interface Paused {
  readonly changed: boolean;
  readonly key: Pause['key'];
  readonly holding: readonly Pause[];
}

function describe({ transition, key }: Pause): string {
  if (key === null) return transition ?? 'the whole net';
  return `${transition ?? 'every transition'} for key ${JSON.stringify(key)}`;
}

/** The places whose keys a transition may have, or any transition. */
export function keyedPlacesOf({ outline: { places, transitions } }: Watch, transition: string | null): Place[] {
  const arcs = transitions.find(({ name }) => name === transition)?.arcs.filter(({ kind }) => kind !== 'put');
  return places.filter(({ name, key }) => key !== null && (arcs?.some(({ place }) => place === name) ?? true));
}

async function pause(watch: Watch, transition: string | null, text: string | null): Promise<Report> {
  const { changed, key } = await watch.call<Paused>(`/pauses${query({ transition, key: text })}`, 'PUT');
  const what = describe({ transition, key });
  if (!changed) return doubt(`Nothing changed: ${what} was paused already.`);
  if (key === null || (await mayExist(watch, transition, key))) return did(`Paused ${what}.`);
  return doubt(`Paused ${what}. But no token that waits has that key now: check how it is written.`);
}

async function mayExist(watch: Watch, transition: string | null, key: Pause['key']): Promise<boolean> {
  const places = keyedPlacesOf(watch, transition).filter(({ archive }) => !archive);
  const found = await inTurns(places, ({ name }) =>
    watch.call<Page>(`/places/${segment(name)}/tokens${query({ key: JSON.stringify(key), limit: '1' })}`).then(
      ({ tokens, next, missing }) => tokens.length > 0 || next !== null || missing.length > 0,
      () => true,
    ),
  );
  return found.includes(true);
}

async function resume(watch: Watch, transition: string | null, text: string | null): Promise<Report> {
  const { changed, key, holding } = await watch.call<Paused>(`/pauses${query({ transition, key: text })}`, 'DELETE');
  const what = describe({ transition, key });
  const still = holding.length > 0 ? ` Still paused: ${holding.map(describe).join('; ')}.` : '';
  if (!changed) return doubt(`Nothing was lifted: there is no pause of just ${what}.${still}`);
  return still ? doubt(`Lifted the pause of ${what}.${still}`) : did(`Resumed ${what}.`);
}

/** Buttons that act on what a form names. A doubtful key is questioned in `questions` first. */
export function pauseButtons(
  watch: Watch,
  transitionOf: () => string | null,
  input: HTMLInputElement,
  questions: HTMLElement,
): HTMLElement[] {
  const buttonFor = (label: string, act: typeof pause) => {
    const element = actionButton({
      label,
      subject: 'the form',
      isReady: () =>
        settleKey(input, keyTypesOf(keyedPlacesOf(watch, transitionOf())), questions, () => element.click()),
      question: () =>
        act === pause &&
        transitionOf() === null &&
        input.value === '' &&
        'Pause the whole net, so that no firing starts?',
      run: () => act(watch, transitionOf(), input.value || null),
    });
    return element;
  };
  return [buttonFor('Pause', pause), buttonFor('Resume', resume)];
}

/** The pauses that `matters` picks. It shows nothing if there are none, unless it is given `none`. */
export function pauseList(watch: Watch, matters: (pause: Pause) => boolean, none?: string): Child {
  if (watch.pauses === undefined)
    return html(
      'p',
      { class: 'down' },
      'What is paused is not known: the partition that keeps the list does not answer.',
    );
  const pauses = watch.pauses.filter(matters);
  if (pauses.length === 0 && none === undefined) return undefined;
  const rowOf = ({ transition, key }: Pause) => [
    transition === null ? 'every transition' : link(transition, { transition }),
    key === null ? 'every key' : keyLink(key),
    actionButton({
      label: 'Resume',
      subject: JSON.stringify([transition, key]),
      run: () => resume(watch, transition, key === null ? null : JSON.stringify(key)),
    }),
  ];
  return table(['Paused', 'For', ''], pauses.map(rowOf), none ?? '', pauses.map(describe));
}
