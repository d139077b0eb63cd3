/** Tokens and running firings, as users see them. */
import type { Value } from '../../net/model.js';

export interface TokenView<T = Value> {
  readonly id: string;
  readonly value: T;
  readonly state: 'available' | 'delayed' | 'locked' | 'archived';
  readonly partition: string;
  /** While history is on: the id of the firing or put that made it. Archives do not keep it. */
  readonly madeBy?: string;
}

export interface FiringView {
  readonly id: string;
  readonly partition: string;
  readonly transition: string;
  readonly key: unknown;
  /** Null until its start is durable. */
  readonly startedAt: number | null;
  readonly binding: Readonly<Record<string, unknown>>;
  /** Given if its effect has been told to stop, and it holds its tokens until that has ended: the reason. */
  readonly stopping?: string;
  /** Given from the second try on, or while it waits for that. */
  readonly attempt?: number;
  readonly waiting?: true;
}
