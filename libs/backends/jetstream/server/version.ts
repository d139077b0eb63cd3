/** Earlier servers can let two racing writers both pass a sequence check, or lose a stream after a kill. */
export const MIN_VERSION = '2.10.23';

/** Earlier servers ignore a failed fsync. */
export const RECOMMENDED_VERSION = '2.14.0';

export function isAtLeast(version: string, wanted: string): boolean {
  const numbers = (text: string) => /(\d+)\.(\d+)\.(\d+)/.exec(text)?.slice(1).map(Number) ?? [0, 0, 0];
  const least = numbers(wanted);
  const difference = numbers(version).map((part, i) => part - (least[i] as number));
  return (difference.find((part) => part !== 0) ?? 0) >= 0;
}
