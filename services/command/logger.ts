import { type Logger, pino } from 'pino';
import type { CommonFlags } from './flags.js';

const WARN = 40;

let forPeople = false;

/** Logs to stderr: pino's JSON lines, or for people just the messages. A command that is run by hand is `chatty`. */
export function newLogger({ logLevel: level, logFormat }: CommonFlags, chatty = false): Logger {
  forPeople = logFormat ? logFormat === 'text' : chatty || process.stderr.isTTY === true;
  return pino({ level }, forPeople ? { write: writeForPeople } : pino.destination({ fd: 2, sync: true }));
}

export function logsForPeople(): boolean {
  return forPeople;
}

/** A worker's line, in this process's format. */
export function passOn(line: string): void {
  if (forPeople) writeForPeople(line);
  else process.stderr.write(`${line}\n`);
}

/** Takes a line that pino wrote, here or in a worker. Anything else is passed on as it is. */
function writeForPeople(line: string): void {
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
