import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';

export function readText(file: string, maxBytes = 8 * 2 ** 20): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error('there is no such file');
  if (stats.size > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
  return textOf(readFileSync(file)).replace(/\r\n?/g, '\n');
}

/** Decodes UTF-8, or UTF-16 with a byte order mark. Other encodings are refused, since a wrong guess would garble names. */
export function textOf(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  if (!encoding && (!isUtf8(bytes) || bytes.includes(0))) throw new Error('its encoding is not UTF-8');
  return new TextDecoder(encoding).decode(bytes);
}
