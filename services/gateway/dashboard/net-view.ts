/** The drawing, and beside it the whole net in figures, or what has been chosen. */
import type { Measured } from '../../../libs/partition/requests/requests.js';
import { act, query } from './api.js';
import { button, type Child, figure, html, link, show, span, table } from './dom.js';
import { type Chosen, Drawing } from './drawing.js';
import { plot } from './plots.js';
import type { View, Watch } from './watch.js';
import { whyOf } from './why.js';

/** Kept, so that choosing something does not undo the operator's zoom. */
const drawings = new WeakMap<object, Drawing>();

export function netView(watch: Watch, chosen: Chosen): View {
  const drawing = drawings.get(watch.outline) ?? new Drawing(watch);
  drawings.set(watch.outline, drawing);
  drawing.zoomTo(chosen);
  const { place, transition } = chosen;
  const figures = html('div');
  const name = transition ?? place;
  const side = html(
    'aside',
    {},
    name !== null && html('h2', {}, name, ' ', link('✕', {}, { title: 'The whole net' })),
    transition !== null && toolsFor(watch, transition),
    figures,
  );
  return {
    element: html('div', { class: 'split' }, drawing.element, side),
    async refresh() {
      drawing.refresh(chosen);
      if (name === null) return show(figures, ...overview(watch));
      const { partitions } = await watch.call<{ partitions: Measured[] }>('/measures');
      show(
        figures,
        ...(transition === null ? aboutPlace(watch, name, partitions) : aboutTransition(watch, name, partitions)),
      );
    },
  };
}

function overview(watch: Watch): Child[] {
  const { places, firings, sqlPuts } = watch.marking;
  const held = Object.entries(places).filter(([, count]) => count > 0);
  const fired = Object.entries(firings).filter(([, count]) => count > 0);
  return [
    Boolean(sqlPuts?.waiting) && html('p', {}, 'Puts from SQL that wait: ', figure(sqlPuts?.waiting)),
    Boolean(sqlPuts?.rejected) && html('p', {}, 'Tokens sent to petrimesh.rejects: ', figure(sqlPuts?.rejected)),
    html('h3', {}, 'Firings a second'),
    plot(watch.rates()),
    table(
      ['Place', ' Tokens'],
      held.map(([place, count]) => [link(place, { place }), figure(count)]),
      'There are no tokens.',
    ),
    html('br'),
    table(
      ['Transition', ' A second', ' In all'],
      fired.map(([transition, count]) => [
        link(transition, { transition }),
        figure(watch.rate(transition)),
        figure(count),
      ]),
      'Nothing has fired.',
    ),
  ];
}

function aboutPlace(watch: Watch, name: string, measured: readonly Measured[]): Child[] {
  const { key, capacity, archive, input, output, disk } = watch.outline.places.find((each) => each.name === name) ?? {};
  const oldest = Math.max(0, ...measured.flatMap(({ oldest }) => oldest.find(({ place }) => place === name)?.ms ?? 0));
  const resident = measured.reduce(
    (sum, { disk }) => sum + (disk?.find(({ place }) => place === name)?.resident ?? 0),
    0,
  );
  const traits = [
    key ? `keyed by ${key}` : 'a pool',
    capacity && `capacity ${capacity}`,
    archive && 'an archive',
    disk && `on disk, with ${resident.toLocaleString('en')} in memory`,
    input && 'an input',
    output && 'an output',
  ];
  const arcs = watch.outline.transitions.flatMap(({ name: transition, arcs }) =>
    arcs.filter(({ place }) => place === name).map(({ kind }) => [link(transition, { transition }), kind]),
  );
  const spread = Object.entries(watch.marking.partitions).filter(([, { places }]) => places[name]);
  return [
    html(
      'p',
      {},
      `It is ${traits.filter(Boolean).join(', ')}. `,
      oldest > 0 && `Its oldest token has waited ${span(oldest)}. `,
      link('Browse its tokens', { tab: 'Tokens', place: name }),
    ),
    html('h3', {}, 'Tokens'),
    plot(watch.counts(name)),
    table(['Transition', 'Arc'], arcs),
    html('br'),
    table(
      ['Partition', ' Tokens'],
      spread.map(([partition, { places }]) => [
        link(partition, { tab: 'Partitions', partition }),
        figure(places[name]),
      ]),
      'It is empty.',
    ),
  ];
}

function aboutTransition(watch: Watch, name: string, measured: readonly Measured[]): Child[] {
  const all = measured.flatMap(({ transitions }) => transitions.filter((each) => each.name === name));
  const sum = (numbers: readonly number[]) => numbers.reduce((total, number) => total + number, 0);
  const outcomes = Map.groupBy(
    all.flatMap((each) => each.outcomes),
    (outcome) => outcome.name,
  );
  const effects = Array.from(
    Map.groupBy(
      all.flatMap((each) => each.effects),
      ({ result }) => result,
    ),
    ([result, times]) => {
      const count = sum(times.flatMap(({ counts }) => counts));
      return [result, figure(count), span(sum(times.map(({ sumMs }) => sumMs)) / count)];
    },
  );
  const { arcs = [], effect } = watch.outline.transitions.find((each) => each.name === name) ?? {};
  return [
    html('h3', {}, 'Firings a second'),
    plot(watch.rates(name)),
    table(
      ['Outcome, since its workers started', ' Firings'],
      Array.from(outcomes, ([outcome, counts]) => [outcome, figure(sum(counts.map(({ count }) => count)))]),
    ),
    effect && html('h3', {}, `Effects: ${figure(sum(all.map(({ running }) => running)))} running`),
    effect && table(['Result', ' Count', ' Mean time'], effects, 'None has ended.'),
    html('br'),
    table(
      ['Place', 'Arc'],
      arcs.map(({ place, kind }) => [link(place, { place }), kind]),
    ),
  ];
}

function toolsFor(watch: Watch, transition: string): HTMLElement {
  const keyed = watch.outline.transitions.find(({ name }) => name === transition)?.keyed;
  const input = html('input', { placeholder: 'Any key', 'aria-label': 'Key', size: 16 });
  const answer = html('div');
  const key = () => input.value || undefined;
  const form = html('form', {}, keyed && input, html('button', {}, 'Why is this waiting?'));
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    answer.replaceChildren(await whyOf(watch, transition, key()));
  });
  const pausing = (label: string, method: string) =>
    button(label, transition, () =>
      act(`${label}d ${transition}${key() ? ` for key ${key()}` : ''}.`, () =>
        watch.call(`/pauses${query({ transition, key: key() })}`, method),
      ),
    );
  return html(
    'div',
    {},
    form,
    html('div', { class: 'row' }, pausing('Pause', 'PUT'), pausing('Resume', 'DELETE')),
    answer,
  );
}
