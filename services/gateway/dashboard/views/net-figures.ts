/** The figures beside the drawing: of the whole net, of a place, or of a transition. */
import type { Measured } from '../../../../libs/partition/requests/requests.js';
import { link } from '../address.js';
import { type Child, html, table } from '../dom.js';
import { figure, span, sum } from '../format.js';
import type { Watch } from '../watch.js';
import { plot } from '../widgets/plot.js';

export function overview(watch: Watch): Child[] {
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
      held.map(([place, count]) => [link(place, { place }), watch.figure(count)]),
      watch.unlessMissing('There are no tokens.'),
    ),
    html('br'),
    table(
      ['Transition', ' A second', ' In all'],
      fired.map(([transition, count]) => [
        link(transition, { transition }),
        watch.figure(watch.rate(transition)),
        watch.figure(count),
      ]),
      watch.unlessMissing('Nothing has fired.'),
    ),
  ];
}

export function aboutPlace(watch: Watch, name: string, measured: readonly Measured[]): Child[] {
  const { key, capacity, archive, input, output, disk, external } = watch.place(name) ?? {};
  const oldest = Math.max(0, ...measured.flatMap(({ oldest }) => oldest.find(({ place }) => place === name)?.ms ?? 0));
  const resident = measured.reduce(
    (sum, { disk }) => sum + (disk?.find(({ place }) => place === name)?.resident ?? 0),
    0,
  );
  const traits = [
    key ? `keyed by ${key}` : 'a pool',
    capacity && `capacity ${capacity}`,
    archive && 'an archive',
    disk && `on disk, with ${watch.figure(resident)} in memory`,
    external && 'imported from another net',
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
      oldest > 0 && `Its oldest token has waited ${watch.atLeast}${span(oldest)}.`,
    ),
    html(
      'p',
      { class: 'row' },
      !external && link('Browse its tokens', { tab: 'Tokens', place: name }),
      input && link('Put a token', { tab: 'Put', place: name }),
    ),
    html('h3', {}, 'Tokens'),
    plot(watch.counts(name)),
    table(['Transition', 'Arc'], arcs, 'It has no arcs.'),
    html('br'),
    table(
      ['Partition', ' Tokens'],
      [
        ...spread.map(([partition, { places }]) => [
          link(partition, { tab: 'Partitions', partition }),
          figure(places[name]),
        ]),
        ...watch.marking.missing.map((partition) => [partition, html('span', { class: 'down' }, 'not known')]),
      ],
      external ? 'Its tokens are counted in its own net.' : 'It is empty.',
    ),
  ];
}

export function aboutTransition(watch: Watch, name: string, measured: readonly Measured[]): Child[] {
  const all = measured.flatMap(({ transitions }) => transitions.filter((each) => each.name === name));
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
      return [result, watch.figure(count), span(sum(times.map(({ sumMs }) => sumMs)) / count)];
    },
  );
  const { arcs = [], effect } = watch.outline.transitions.find((each) => each.name === name) ?? {};
  return [
    html('h3', {}, 'Firings a second'),
    plot(watch.rates(name)),
    table(
      ['Outcome, since its workers started', ' Firings'],
      Array.from(outcomes, ([outcome, counts]) => [outcome, watch.figure(sum(counts.map(({ count }) => count)))]),
      watch.unlessMissing('It has not fired since its workers started.'),
    ),
    effect &&
      html(
        'h3',
        {},
        'Effects: ',
        link(`${watch.figure(sum(all.map(({ running }) => running)))} running`, {
          tab: 'Running',
          transition: name,
        }),
      ),
    effect && table(['Result', ' Count', ' Mean time'], effects, watch.unlessMissing('None has ended.')),
    html('br'),
    table(
      ['Place', 'Arc'],
      arcs.map(({ place, kind }) => [link(place, { place }), kind]),
      'It has no arcs.',
    ),
  ];
}
