/** A quick 32-bit hash. Keys are routed by it, so it is part of the stored format. */

/** FNV-1a over the kind's first letter and the text's UTF-16 code units. */
export function hashText(kind: string, text: string): number {
  let state = Math.imul(0x811c9dc5 ^ kind.charCodeAt(0), 0x01000193);
  for (let i = 0; i < text.length; i++) state = Math.imul(state ^ text.charCodeAt(i), 0x01000193);
  return mix(state);
}

/** MurmurHash3's finaliser. */
export function mix(input: number): number {
  let state = Math.imul(input ^ (input >>> 16), 0x85ebca6b);
  state = Math.imul(state ^ (state >>> 13), 0xc2b2ae35);
  return (state ^ (state >>> 16)) >>> 0;
}
