import { type Logger, pino } from 'pino';
import type { CommonFlags } from './flags.js';

const WARN = 40;

let plainText = false;

/**
 * Logs to stderr, as pino's JSON lines or as plain text. Plain text is the default on a terminal, or if `interactive`.
 */
export function newLogger({ logLevel: level, logFormat }: CommonFlags, interactive = false): Logger {
  plainText = logFormat ? logFormat === 'text' : interactive || process.stderr.isTTY === true;
  return pino({ level }, plainText ? { write: writePlainText } : pino.destination({ fd: 2, sync: true }));
}

export function logsPlainText(): boolean {
  return plainText;
}

/** Writes a line of a worker's log in this process's format. */
export function forwardLine(line: string): void {
  if (plainText) writePlainText(line);
  else process.stderr.write(`${line}\n`);
}

/** Takes a line that pino wrote, here or in a worker. Anything else is passed on as it is. */
function writePlainText(line: string): void {
  let text = line.trimEnd();
  try {
    const { level, msg, partition, err, stack = err?.stack } = JSON.parse(line);
    const prefix = `${level > WARN ? 'error: ' : level === WARN ? 'warning: ' : ''}${partition ? `[${partition}] ` : ''}`;
    if (typeof msg === 'string')
      text = `${prefix}${printable(msg)}${stack ? `\n${stack.split('\n').map(printable).join('\n')}` : ''}`;
  } catch {
    // Not JSON: the output of a net's own code.
  }
  process.stderr.write(`${process.stderr.isTTY ? '\r\x1b[K' : ''}${text}\n`);
}

/** A message may quote a token, whose control characters must not reach the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ');
}

/** An effect that forgets an `await` would otherwise end the process, and again at every rerun of its firing. */
export function surviveStrayRejections(log: Logger): void {
  process.on('unhandledRejection', (err) => {
    log.error({ err }, 'A promise was rejected and nothing awaited it. If an effect made it, await it there.');
  });
}
