/** The subnet that is being built, which gives its name to the places and transitions that are made meanwhile. */
import { checkName } from '../checks.js';

interface Scope {
  readonly prefix: string;
  /** The outermost subnet, which is the box that a drawing shows. */
  readonly subnet: string | undefined;
}

let current: Scope = { prefix: '', subnet: undefined };

export function scoped(what: string, own: string): { name: string; subnet: string | undefined } {
  checkName(what, own);
  checkName(what, current.prefix + own);
  return { name: current.prefix + own, subnet: current.subnet };
}

/** `name` is a whole name, as `scoped` returns it. Without one, names get no further prefix. */
export function within<T>(name: string | undefined, subnet: string | undefined, build: () => T): T {
  const outer = current;
  current = { prefix: name === undefined ? outer.prefix : `${name}.`, subnet };
  try {
    return build();
  } finally {
    current = outer;
  }
}
