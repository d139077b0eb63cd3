import { nameInId } from '../net/compile/compile.js';
import { stackOf } from '../net/errors.js';
import type { Work } from '../partition/state/work.js';
import type { Member } from '../partition/stored/routing-table.js';
import type { Log } from './environment.js';

/** Writes what a step has to tell the operator. */
export class OperatorLog {
  private readonly where: object;

  constructor(
    private readonly log: Log,
    net: string,
    private readonly self: Member,
  ) {
    // A worker's logger names its own partition already, but not one that it runs as a caretaker.
    this.where = log.bindings?.().partition === self.name ? {} : { net, partition: self.name };
  }

  readonly warn = (message: string): void => this.log.warn(this.where, message);

  write({ warnings, incidents, failures }: Work): void {
    for (const warning of warnings) this.warn(warning);
    for (const { incident, thrown } of incidents) {
      const id = `${this.self.id}-${incident.id}`;
      const transition = incident.transition && nameInId(incident.transition);
      this.log.error(
        { ...this.where, incident: id, firing: transition ? id : undefined, transition, stack: stackOf(thrown) },
        `Incident${transition ? ` in '${transition}'` : ''}: ${incident.message}`,
      );
    }
    for (const { firing, transition, error, thrown } of failures) {
      const fields = { ...this.where, firing, transition, kind: error.kind, stack: stackOf(thrown) };
      this.log.debug?.(fields, `The effect of '${transition}' failed: ${error.message}`);
    }
  }
}
