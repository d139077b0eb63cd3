/** Entries of the history, oldest first, each with links to its causes and consequences. */
import type { HistoryEntry } from '../../../../libs/admin/history/history.js';
import { link } from '../address.js';
import { button, type Child, failure, faint, html, show, warning } from '../dom.js';
import { counted, moment, span } from '../format.js';
import type { HistoryReader } from './history-reader.js';
import { keyLink } from './keys.js';
import { code } from './value.js';

/** The name of the outcome of a transition that does not branch. */
const ONLY_OUTCOME = 'put';

export type EntryToken = HistoryEntry['taken'][number] | HistoryEntry['put'][number];

/** `net` is the one that the page shows. Tokens that `matters` rejects are folded away. */
export function entryItem(entry: HistoryEntry, net: string, matters: (token: EntryToken) => boolean = () => true) {
  const { firing, partition, at, startedAt, error, incident, trace, taken, put } = entry;
  const where = entry.net === net ? {} : { net: entry.net, open: null };
  const rowOf = (verb: string, token: EntryToken) =>
    html(
      'div',
      { class: 'moved' },
      html('span', { class: 'faint' }, verb),
      html(
        'div',
        {},
        html('b', {}, token.place),
        token.key !== null && ' ',
        token.key !== null && keyLink(token.key, entry.net),
        'madeBy' in token && ' ',
        'madeBy' in token && token.madeBy !== null && link('← cause', { ...where, tab: 'Firing', id: token.madeBy }),
        html(
          'div',
          {},
          token.value != null && code(token.value),
          token.cut && html('span', { class: 'badge' }, 'not kept whole'),
        ),
      ),
    );
  const moved = [
    ...taken.map((token) => ({ verb: verbOf(entry), token })),
    ...put.map((token) => ({ verb: 'put', token })),
  ];
  const rows = (wanted: boolean) =>
    moved.filter(({ token }) => matters(token) === wanted).map(({ verb, token }) => rowOf(verb, token));
  const others = rows(false);
  const facts = [
    moment(at),
    `on ${entry.net === net ? '' : `${entry.net}/`}${partition}`,
    startedAt !== undefined && at > startedAt && `ran for ${span(at - startedAt)}`,
    trace && `trace ${trace}`,
  ];
  return html(
    'li',
    { class: `entry ${entry.is}${error || incident ? ' failed' : ''}` },
    html(
      'div',
      { class: 'row' },
      html('span', {}, ...titleOf(entry, where)),
      link('Causes and consequences', { ...where, tab: 'Firing', id: firing }),
    ),
    html('div', { class: 'faint' }, facts.filter(Boolean).join(' · ')),
    error && html('div', { class: 'down' }, `${error.kind}: ${error.message}`),
    incident && html('div', { class: 'down' }, incident),
    ...rows(true),
    others.length > 0 &&
      html('details', {}, html('summary', { class: 'faint' }, counted(others.length, 'other token')), ...others),
  );
}

/** Only a firing that ends well takes its tokens. */
function verbOf({ is, incident }: HistoryEntry): string {
  if (is === 'action') return 'on';
  return is === 'try' || incident !== undefined ? 'held' : 'took';
}

function titleOf(entry: HistoryEntry, where: object): Child[] {
  const { is, transition, outcome, tries, action, by, key } = entry;
  const named = transition !== null && html('b', {}, link(transition, { ...where, transition }));
  const whose = by && by !== 'anyone' && ` by ${by}`;
  switch (is) {
    case 'firing':
      if (entry.incident !== undefined) return [named, ' raised an incident'];
      return [
        named,
        ' fired',
        outcome && outcome !== ONLY_OUTCOME && `: ${outcome}`,
        (tries ?? 1) > 1 && `, at try ${tries}`,
      ];
    case 'try':
      return [named, tries === undefined ? ' failed' : ` failed at try ${tries}`];
    case 'put':
      return [html('b', {}, 'Put from outside'), whose];
    case 'action':
      return [
        html('b', {}, `Operator: ${action}`),
        ' ',
        named,
        key != null && ` for key ${JSON.stringify(key)}`,
        whose,
      ];
    default:
      return [is satisfies never];
  }
}

/** What the history may lack, so that a gap is not taken for nothing having happened. */
export function gapsOf({ missing, notKept }: HistoryReader): Child[] {
  return [
    notKept.size > 0 &&
      warning(
        `History is off on ${[...notKept].join(', ')}, so what happens there is not kept. Start the workers with --history 7d.`,
      ),
    missing.size > 0 && warning(`Down: ${[...missing].join(', ')}. The last moments before that may be missing here.`),
  ];
}

export interface TimelineOptions {
  readonly none: string;
  readonly matters?: (token: EntryToken) => boolean;
  /** Called whenever more has been read. */
  readonly onRead?: () => void;
}

export function timeline(reader: HistoryReader, { none, matters, onRead }: TimelineOptions): HTMLElement {
  const gaps = html('div');
  const list = html('ol', { class: 'timeline' });
  const end = html('div', {}, faint('Reading…'));
  let isReading = false;
  async function readMore(): Promise<void> {
    if (isReading) return;
    isReading = true;
    try {
      const entries = await reader.more();
      list.append(...entries.map((entry) => entryItem(entry, reader.net, matters)));
      show(gaps, ...gapsOf(reader));
      const isEmpty = reader.entries.length === 0;
      if (reader.hasMore)
        show(
          end,
          faint(
            'There are later entries, which are not shown or drawn yet. ',
            button('Show later entries', 'more', readMore),
          ),
        );
      else show(end, isEmpty && faint(reader.hasGaps ? 'Nothing was found in what is kept.' : none));
      onRead?.();
    } catch (error) {
      show(end, failure(error), button('Read again', 'again', readMore));
    }
    isReading = false;
  }
  void readMore();
  return html('div', {}, gaps, list, end);
}
