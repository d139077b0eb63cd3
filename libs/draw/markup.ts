/** Text for HTML, XML, Graphviz's labels and Mermaid, in which nothing is left that any of them would read as syntax. */
export function escaped(text: string, entity = '&#'): string {
  return text
    .toWellFormed()
    .replace(/[\p{Cc}\ufffe\uffff]/gu, ' ')
    .replace(/["#%&';<>[\\\]`{|}$*]/g, (character) => `${entity}${character.charCodeAt(0)};`);
}
