/** Turns tracing on if OpenTelemetry's standard variables ask for it, or the process has an SDK already. Otherwise nothing is loaded. */
import type { Tracer } from '../../libs/partition/state/tracer.js';

export interface Tracing extends Tracer {
  /** Of the caller's own span. */
  activeTraceparent(): string | undefined;
  /** Exports the spans that still wait. */
  flush(): Promise<void>;
}

/** Where OpenTelemetry's API keeps what has been registered with it. */
const REGISTERED = Symbol.for('opentelemetry.js.api.1');

export async function startTracing(): Promise<Tracing | undefined> {
  const { OTEL_SDK_DISABLED, OTEL_TRACES_EXPORTER, OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT } =
    process.env;
  const hasSdk = (globalThis as Record<symbol, { trace?: unknown } | undefined>)[REGISTERED]?.trace !== undefined;
  const isAsked = Boolean(OTEL_TRACES_EXPORTER || OTEL_EXPORTER_OTLP_ENDPOINT || OTEL_EXPORTER_OTLP_TRACES_ENDPOINT);
  const isOff = OTEL_SDK_DISABLED?.toLowerCase() === 'true' || OTEL_TRACES_EXPORTER === 'none';
  if (!hasSdk && (!isAsked || isOff)) return undefined;
  return (await import('./open-telemetry.js')).openTelemetry(hasSdk);
}
