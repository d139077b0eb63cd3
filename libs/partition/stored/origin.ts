/**
 * A token's origin is the id of the firing or outside put that made it, and then, after a space, the W3C `traceparent` that
 * it carries, if any. Tokens have one only while history or tracing is on. It is stored as a last, optional element
 * wherever a token is, which older releases ignore.
 */

/** A column of origins, beside one of tokens. */
export type Origins = readonly (string | null | undefined)[];

export function originOf(maker: string, traceparent: string | undefined): string {
  return traceparent === undefined ? maker : `${maker} ${traceparent}`;
}

export function makerIn(origin: string): string {
  const space = origin.indexOf(' ');
  return space < 0 ? origin : origin.slice(0, space);
}

export function traceparentIn(origin: string | undefined): string | undefined {
  const space = origin?.indexOf(' ') ?? -1;
  return space < 0 ? undefined : origin?.slice(space + 1);
}

/** To spread at the end of a tuple. */
export function ifAny(origin: string | null | undefined): [] | [string] {
  return origin ? [origin] : [];
}

/** The same for a column. */
export function originsOf(tokens: readonly { readonly origin?: string | undefined }[]): [] | [Origins] {
  return tokens.some(({ origin }) => origin !== undefined) ? [tokens.map(({ origin }) => origin ?? null)] : [];
}

/** As the standard asks, one that is not valid is ignored, and of a later version only the known fields are kept. */
export function validTraceparent(given: unknown): string | undefined {
  const [, fields] =
    /^(?:00(?=.{53}$)|(?!00|ff)[\da-f]{2})(-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(?:-|$)/.exec(
      String(given),
    ) ?? [];
  return fields && `00${fields}`;
}
