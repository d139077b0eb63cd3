/** Every partition's health and load, with the means to add and remove one, and to pin a key. */
import type { Changed, PartitionsView, PartitionView } from '../../../../libs/admin/client/partitions.js';
import type { Measured } from '../../../../libs/partition/requests/requests.js';
import { link } from '../address.js';
import { query, segment } from '../api.js';
import { about, type Child, failure, faint, form, html, select, show, table, textInput, warning } from '../dom.js';
import { counted, figure, size, sum } from '../format.js';
import type { View, Watch } from '../watch.js';
import { actionButton, did, doubt, type Report, roleNote } from '../widgets/action.js';
import { keyLink, keyTypesOf, readAs, settleKey } from '../widgets/keys.js';
import { detailsOf } from './partition-details.js';

export function partitionsView(watch: Watch, asked: URLSearchParams): View {
  const chosen = asked.get('partition');
  const overview = html('div', {}, faint('Reading…'));
  const details = html('div');
  const pinned = html('div');
  const target = select('Partition', []);
  async function refresh() {
    const [view, measures] = await Promise.all([
      watch.call<PartitionsView>('/partitions'),
      watch.call<{ partitions: (Measured & { name: string })[] }>('/measures'),
    ]);
    const { partitions, pins } = view;
    const measured = (name: string) => measures.partitions.find((each) => each.name === name);
    const busiest = Math.max(1, ...partitions.map(({ load }) => load?.firingsPerSecond ?? 0));
    const cards = partitions.map((each) => cardOf(each, measured(each.name), busiest, each.name === chosen));
    show(overview, headingOf(watch, view), html('div', { class: 'cards' }, ...cards));
    const active = partitions.filter(({ state }) => state === 'active');
    show(target, ...active.map(({ name }) => about(name, html('option', { value: name }, name))));
    const pinRows = pins.map(({ key, partition }) => [
      keyLink(key),
      partition,
      unpinButton(watch, JSON.stringify(key)),
    ]);
    show(pinned, table(['Pinned key', 'Partition', ''], pinRows, 'No key is pinned.'));
    if (chosen === null) return;
    const one = partitions.find(({ name }) => name === chosen);
    if (!one)
      return show(
        details,
        warning(view.removed.includes(chosen) ? `${chosen} has been removed.` : `There is no partition '${chosen}'.`),
      );
    const facts = await detailsOf(watch, one, measured(chosen)?.disk).catch((error) => [failure(error)]);
    show(details, html('div', { class: 'row' }, html('h2', {}, chosen), removeButton(watch, chosen)), ...facts);
  }
  const element = html(
    'div',
    { class: 'page' },
    overview,
    details,
    html('h2', {}, 'Add a partition'),
    roleNote('add or remove partitions, or pin keys'),
    addForm(watch),
    faint('To remove one, choose its card.'),
    html('h2', {}, 'Pins'),
    pinForm(watch, target),
    pinned,
  );
  return { element, refresh };
}

function headingOf(watch: Watch, { partitions, moving, cancelled, epoch }: PartitionsView): HTMLElement {
  const move = cancelled
    ? '. A change has been cancelled, and keys are going back'
    : moving
      ? '. A change is under way'
      : '';
  const cancel = actionButton({
    label: 'Cancel the change',
    subject: '',
    question: () => 'Take back the change that is under way?',
    run: () => change(watch, 'DELETE', '/move', 'Cancelling the change', 'Cancelled the change'),
  });
  const up = `${partitions.filter(({ up }) => up).length} of ${partitions.length} up`;
  return html(
    'div',
    { class: 'row' },
    html('h2', {}, up, html('span', { class: 'faint' }, `, in epoch ${epoch}${move}`)),
    moving && !cancelled && cancel,
  );
}

function cardOf(partition: PartitionView, measured: Measured | undefined, busiest: number, isChosen: boolean) {
  const { name, up, state, dedicated, caretaker, standby, trouble, load, move } = partition;
  const notes = [
    state !== 'active' && state,
    dedicated && 'dedicated',
    caretaker && `run by ${caretaker}`,
    move?.stage,
  ];
  const line = (...parts: Child[]) => html('div', {}, ...parts);
  const memory = load?.memory;
  const disk = measured?.disk ?? [];
  const silence = trouble
    ? 'It cannot write to its store.'
    : state === 'joining'
      ? 'It waits for its worker.'
      : 'It does not answer.';
  const content = line(
    line(html('b', {}, name), ' ', html('span', { class: up ? 'up' : 'down' }, up ? 'up' : 'down')),
    line(load ? `${figure(load.firingsPerSecond)} firings/s, ${counted(load.tokens, 'token')}` : silence),
    load &&
      html('meter', { value: load.firingsPerSecond, max: busiest, title: 'Firings a second, against the busiest' }),
    line(`Memory: ${memory ? `${size(memory.bytes)} of ${size(memory.limit)}` : 'not known'}`),
    memory &&
      html('meter', {
        value: memory.bytes / memory.limit,
        low: 0.6,
        high: 0.8,
        optimum: 0,
        title: 'Memory, against its limit',
      }),
    line(
      `Disk places: ${measured ? (disk.length > 0 ? size(sum(disk.map(({ bytes }) => bytes))) : 'none') : 'not known'}`,
    ),
    line(`Standby: ${standby ? 'up' : 'none'}`),
    html('div', { class: 'faint' }, notes.filter(Boolean).join(', ')),
  );
  return link(
    content,
    { tab: 'Partitions', partition: name },
    { class: `card${up ? '' : ' missing'}`, 'aria-current': isChosen },
  );
}

/** The gateway answers when a change has begun, and also when it has found nothing to change. */
async function change(
  watch: Watch,
  method: string,
  path: string,
  begun: string,
  done: string,
  body?: object,
): Promise<Report> {
  const before = await watch.call<PartitionsView>('/partitions');
  const { moving, epoch } = await watch.call<Changed>(path, method, body);
  if (moving) return did(`${begun}. It is done when this page no longer says that a change is under way.`);
  return epoch === before.epoch && !before.moving ? doubt('Nothing changed: it was so already.') : did(`${done}.`);
}

function removeButton(watch: Watch, name: string): HTMLElement {
  return actionButton({
    label: `Remove ${name}`,
    subject: name,
    question: () => `Move every key of ${name} to the other partitions, and remove it?`,
    run: () => change(watch, 'DELETE', `/partitions/${segment(name)}`, `Removing ${name}`, `Removed ${name}`),
  });
}

function unpinButton(watch: Watch, key: string): HTMLElement {
  return actionButton({
    label: 'Unpin',
    subject: key,
    run: () => change(watch, 'DELETE', `/pins${query({ key })}`, `Unpinning ${key}`, `Unpinned ${key}`),
  });
}

function addForm(watch: Watch): HTMLElement {
  const input = textInput('Name');
  const dedicated = html('input', { type: 'checkbox' });
  input.required = true;
  const add = actionButton({
    label: 'Add',
    subject: 'a partition',
    submits: true,
    isReady: () => input.reportValidity(),
    run() {
      const name = input.value.trim();
      const body = { dedicated: dedicated.checked };
      return change(
        watch,
        'PUT',
        `/partitions/${segment(name)}`,
        `Adding ${name}, once a worker runs under that name`,
        `Added ${name}`,
        body,
      );
    },
  });
  return form(() => {}, input, html('label', {}, dedicated, ' Only for pinned keys'), add);
}

function pinForm(watch: Watch, target: HTMLSelectElement): HTMLElement {
  const input = textInput('Key');
  const questions = html('div', { 'aria-live': 'polite' });
  const types = keyTypesOf(watch.outline.places);
  input.required = true;
  const pin: HTMLElement = actionButton({
    label: 'Pin',
    subject: 'a key',
    submits: true,
    isReady: () => input.reportValidity() && settleKey(input, types, questions, () => pin.click()),
    run() {
      const what = `${JSON.stringify(readAs(input.value, types))} to ${target.value}`;
      return change(watch, 'PUT', `/pins${query({ key: input.value })}`, `Pinning ${what}`, `Pinned ${what}`, {
        partition: target.value,
      });
    },
  });
  return html(
    'div',
    {},
    form(() => {}, input, target, pin),
    questions,
  );
}
