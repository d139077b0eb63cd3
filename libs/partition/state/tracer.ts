/** What a partition needs of OpenTelemetry. Contexts are W3C `traceparent` values. */
export interface Tracer {
  start(name: string, attributes: Attributes, parent: string | undefined, links: readonly string[]): Span;
}

export interface Span {
  /** Undefined if no SDK stands behind it. */
  readonly traceparent: string | undefined;
  /** Runs the function with this span as the active one. */
  run<T>(work: () => T): T;
  end(attributes: Attributes, error: string | undefined): void;
}

export type Attributes = Readonly<Record<string, string | number>>;
