import { setTimeout as sleep } from 'node:timers/promises';
import {
  context,
  isSpanContextValid,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import type { Tracing } from './tracing.js';

/** A collector that is down must not keep a worker from stopping. */
const FLUSH_MS = 3000;

export async function openTelemetry(hasSdk: boolean): Promise<Tracing> {
  if (!hasSdk) {
    const { NodeSDK, resources } = await import('@opentelemetry/sdk-node');
    // It reads the exporter, the sampler and the resource from the standard variables.
    const isNamed =
      process.env.OTEL_SERVICE_NAME || /(^|,)\s*service\.name=/.test(process.env.OTEL_RESOURCE_ATTRIBUTES ?? '');
    // The default detectors would export the command line, which may hold a password.
    const { envDetector, hostDetector } = resources;
    new NodeSDK({
      ...{ metricReaders: [], logRecordProcessors: [], resourceDetectors: [envDetector, hostDetector] },
      ...(!isNamed && { serviceName: 'petrimesh' }),
    }).start();
  }
  const tracer = trace.getTracer('petrimesh');
  return {
    start(name, attributes, parent, links) {
      const options = {
        kind: SpanKind.CONSUMER,
        attributes,
        links: links.map((link) => ({ context: contextOf(link) })),
      };
      const span = tracer.startSpan(
        name,
        options,
        parent ? trace.setSpanContext(ROOT_CONTEXT, contextOf(parent)) : ROOT_CONTEXT,
      );
      return {
        traceparent: traceparentOf(span.spanContext()),
        run: (work) => context.with(trace.setSpan(ROOT_CONTEXT, span), work),
        end(more, error) {
          span.setAttributes(more);
          if (error !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message: error });
          span.end();
        },
      };
    },
    activeTraceparent: () => traceparentOf(trace.getActiveSpan()?.spanContext()),
    async flush() {
      const provider = (trace.getTracerProvider() as ProxyTracerProvider).getDelegate() as {
        forceFlush?(): Promise<void>;
      };
      await Promise.race([provider.forceFlush?.().catch(() => {}), sleep(FLUSH_MS, undefined, { ref: false })]);
    },
  };
}

function contextOf(traceparent: string): SpanContext {
  const [, traceId = '', spanId = '', flags = ''] = traceparent.split('-');
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
}

function traceparentOf(span: SpanContext | undefined): string | undefined {
  if (!span || !isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
}
