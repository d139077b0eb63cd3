/** Escapes every character that HTML, XML, Graphviz's labels or Mermaid could read as syntax. */
export function escaped(text: string, entity = '&#'): string {
  return text
    .toWellFormed()
    .replace(/[\p{Cc}\ufffe\uffff]/gu, ' ')
    .replace(/["#%&';<>[\\\]`{|}$*]/g, (character) => `${entity}${character.charCodeAt(0)};`);
}
