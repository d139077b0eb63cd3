/** Buttons that change the net. Each acts once for a click, shows that it is pending, and reports what came of it. */
import type { Role } from '../../access.js';
import { CallError } from '../api.js';
import { button, byId, type Child, faint, html, show } from '../dom.js';
import { refusal } from '../session.js';

/** About as long as the slowest double click. */
const HOLD_STILL_MS = 600;

/** What really happened. `doubtful` if that may not be what the operator meant. */
export interface Report {
  readonly says: readonly Child[];
  readonly doubtful?: boolean;
}

export const did = (...says: Child[]): Report => ({ says });
export const doubt = (...says: Child[]): Report => ({ says, doubtful: true });

export interface Action {
  readonly label: string;
  /** What it acts on. With the label, it tells this button from every other. */
  readonly subject: string;
  readonly role?: Role;
  /** Checks its form, and says there what is wrong. */
  readonly isReady?: () => boolean;
  /** Asked first, for what is hard to undo. */
  readonly question?: () => string | false;
  /** Whether Enter in its form presses it. */
  readonly submits?: boolean;
  run(): Promise<Report>;
}

/** By action that is under way: how to redraw each of its buttons. A view that is made meanwhile has new ones. */
const pending = new Map<string, (() => void)[]>();
let stillUntil = 0;
let onDone = () => {};

/** While this is so no view is refreshed, so that no other row slides under the pointer. */
export const isHoldingStill = () => performance.now() < stillUntil;

export function afterActions(listener: () => void): void {
  onDone = listener;
}

export function actionButton({ label, subject, role = 'admin', submits, ...action }: Action): HTMLButtonElement {
  const id = `${label} ${subject}`;
  const refused = refusal(role);
  // Not `disabled`, which would drop the keyboard's focus and hide the reason from it.
  const mark = () => {
    element.ariaBusy = pending.has(id) ? 'true' : null;
    element.ariaDisabled = pending.has(id) || refused ? 'true' : null;
  };
  const press = async (event: MouseEvent) => {
    event.preventDefault();
    if (refused) return notify(doubt(refused));
    const isSecondClick = event.detail > 1;
    if (isSecondClick || pending.has(id) || action.isReady?.() === false) return;
    const question = action.question?.();
    if (question && !confirm(question)) return;
    const marks = [mark];
    pending.set(id, marks);
    mark();
    clearNotice();
    stillUntil = performance.now() + HOLD_STILL_MS;
    notify(await action.run().catch(failed));
    await new Promise((resolve) => setTimeout(resolve, stillUntil - performance.now()));
    pending.delete(id);
    for (const each of marks) each();
    onDone();
  };
  const element = button(label, id, press, { title: refused, type: submits ? 'submit' : 'button' });
  mark();
  pending.get(id)?.push(mark);
  return element;
}

function failed(error: Error): Report {
  const isUnsure = error instanceof CallError && (error.status === null || error.status >= 500);
  if (isUnsure) return doubt(`${error.message} It may or may not have taken effect: look before you try again.`);
  return doubt(`Not done. ${error.message}`);
}

/** Says in the view itself why its buttons are disabled, since a phone shows no tooltips. */
export function roleNote(what: string, role: Role = 'admin'): Child {
  const refused = refusal(role);
  return refused && faint(`You cannot ${what}. ${refused}`);
}

/** The notice floats over the page, since one that pushed the page down would move buttons under the pointer. */
export function notify({ says, doubtful }: Report): void {
  const dismiss = button('✕', 'notice', clearNotice, { 'aria-label': 'Dismiss' });
  show(byId('notice'), html('div', { class: doubtful ? 'doubtful' : 'done' }, html('p', {}, ...says), dismiss));
}

export function clearNotice(): void {
  show(byId('notice'));
}
