import { nameInId } from '../../net/compile/compile.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Model, PlaceModel, TransitionModel } from '../../net/model.js';
import type { Directory } from '../routing/directory.js';

/** Finds the place or transition that a request names. The caller may know other code than this worker runs. */
export class Names {
  constructor(
    private readonly model: Model,
    private readonly directory: Directory,
  ) {}

  place(id: string): PlaceModel {
    return this.directory.place(id) ?? this.lacks('place', id);
  }

  transition(id: string): TransitionModel {
    return this.model.transitions.find((each) => each.id === id) ?? this.lacks('transition', id);
  }

  /** The error is `unavailable`, which callers retry, because it passes as a rolling upgrade goes on. */
  private lacks(what: string, id: string): never {
    const worker = `The worker of partition '${this.directory.self.name}'`;
    throw new PetrimeshError(
      'unavailable',
      `${worker} runs other code, with no such ${what} '${nameInId(id)}'. Upgrade it.`,
    );
  }
}
