import { readFileSync, statSync } from 'node:fs';
import { getEncoding } from 'encoding-sniffer/sniffer';

/** Only a byte order mark is looked at, and no declaration as in HTML. */
export const BY_BOM = { maxBytes: 3, defaultEncoding: 'utf-8' };

export function readText(file: string, maxBytes = 8 * 2 ** 20): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error('there is no such file');
  if (stats.size > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
  return textOf(readFileSync(file)).replace(/\r\n?/g, '\n');
}

/** Decodes UTF-8, or UTF-16 with a byte order mark. Other encodings are refused, since a wrong guess would garble names. */
export function textOf(bytes: Buffer): string {
  let text: string;
  try {
    text = new TextDecoder(getEncoding(bytes, BY_BOM), { fatal: true }).decode(bytes);
  } catch {
    throw new Error('its encoding is not UTF-8. Save it as UTF-8');
  }
  if (text.includes('\0')) throw new Error('it holds a NUL character, or is not UTF-8. Save it as plain text in UTF-8');
  return text;
}
