/** `<meta http-equiv="refresh">` and the `Refresh` header, by the HTML standard's "shared declarative refresh steps". */

export interface Refresh {
  readonly seconds: number;
  /** Empty if it reloads its own page. */
  readonly href: string;
}

/** Undefined if it is malformed. */
export function refreshOf(content: string): Refresh | undefined {
  const [head, time] = /^\s*([\d.]+)(?=[\s;,]|$)\s*[;,]?\s*(?:url\s*=\s*)?/i.exec(content) ?? [];
  if (head === undefined || time === undefined) return undefined;
  const rest = content.slice(head.length);
  const quote = rest.charAt(0);
  const href = quote === '"' || quote === "'" ? rest.slice(1).split(quote, 1)[0] : rest;
  return { seconds: Number.parseInt(time, 10) || 0, href: href ?? '' };
}
