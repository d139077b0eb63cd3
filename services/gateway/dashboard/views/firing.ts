/** One entry of the history, between those that made its tokens and those that took what it made. */
import type { HistoryEntry } from '../../../../libs/admin/history/history.js';
import { link } from '../address.js';
import { inTurns } from '../api.js';
import { type Child, failure, faint, html, show, warning } from '../dom.js';
import { Path } from '../drawing/path.js';
import type { View, Watch } from '../watch.js';
import { HistoryReader } from '../widgets/history-reader.js';
import { entryItem, gapsOf, timeline } from '../widgets/timeline.js';
import { besidePath } from './beside-path.js';

const MAX_CAUSES = 20;

export function firingView(watch: Watch, asked: URLSearchParams): View {
  const id = asked.get('id') ?? '';
  const path = new Path(watch.net);
  const causes = html('div', {}, faint('Reading…'));
  const itself = html('div', {}, faint('Reading…'));
  const consequences = new HistoryReader(watch.net, { causedBy: id });
  const none = 'Nothing has taken a token that it made.';
  const section = (name: string, content: Child) =>
    html('section', { 'aria-label': name }, html('h2', {}, name), content);
  const page = besidePath(
    watch,
    path,
    section('This step', itself),
    section('Causes', causes),
    section('Consequences', timeline(consequences, { none })),
  );
  async function read(): Promise<void> {
    const reader = await readEntry(watch.net, id);
    const { entries } = reader;
    path.add(entries);
    page.reframe();
    if (entries.length > 0) show(itself, faint(id), listOf(entries, watch.net));
    else
      show(
        itself,
        ...gapsOf(reader),
        warning(`The history has no entry ${id}. It may have expired, or be of a firing that still runs.`),
      );
    show(causes, ...(await causesOf(entries, watch.net)));
  }
  read().catch((error) => {
    for (const element of [itself, causes]) show(element, failure(error));
  });
  return page;
}

async function readEntry(net: string, id: string): Promise<HistoryReader> {
  const reader = new HistoryReader(net, { firing: id });
  await reader.more();
  return reader;
}

async function causesOf(entries: readonly HistoryEntry[], net: string): Promise<Child[]> {
  if (entries.length === 0) return [faint('Not known.')];
  const taken = entries.flatMap((entry) => entry.taken);
  if (taken.length === 0) {
    const isFromOutside = entries.every(({ is }) => is === 'put' || is === 'action');
    return [
      faint(
        isFromOutside
          ? 'It came from outside the net.'
          : 'It took no token. Tokens that it only read are not kept as causes.',
      ),
    ];
  }
  const ids = [...new Set(taken.flatMap(({ madeBy }) => madeBy ?? []))];
  const readers = await inTurns(ids.slice(0, MAX_CAUSES), (id) => readEntry(net, id));
  const found = readers
    .flatMap((reader) => reader.entries.filter(({ is }) => is !== 'try'))
    .sort((a, b) => a.at - b.at);
  const lost = ids.filter((_, i) => readers[i]?.entries.length === 0);
  const unmade = [...new Set(taken.filter(({ madeBy }) => madeBy === null).map(({ place }) => place))];
  return [
    listOf(found, net),
    ...lost.map((id) => warning('Its cause ', link(id, { tab: 'Firing', id }), ' is not in the history.')),
    ids.length > MAX_CAUSES &&
      faint(`These are ${MAX_CAUSES} of its ${ids.length} causes. Each token above links to its own.`),
    unmade.length > 0 &&
      faint(
        `No cause is kept for what it took from ${unmade.join(', ')}: that was there from the start, or was made while history was off.`,
      ),
  ];
}

function listOf(entries: readonly HistoryEntry[], net: string): HTMLElement {
  return html('ol', { class: 'timeline' }, ...entries.map((entry) => entryItem(entry, net)));
}
