/** Earlier servers can let two racing writers both pass a sequence check, or lose a stream after a kill. */
export const LEAST_VERSION = '2.10.23';

export function isNewEnough(version: string): boolean {
  const numbers = (text: string) => /(\d+)\.(\d+)\.(\d+)/.exec(text)?.slice(1).map(Number) ?? [0, 0, 0];
  const least = numbers(LEAST_VERSION);
  const difference = numbers(version).map((part, i) => part - (least[i] as number));
  return (difference.find((part) => part !== 0) ?? 0) >= 0;
}
