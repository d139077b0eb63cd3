/** An element's text as a reader sees it. */
import { type AnyNode, hasChildren, isTag, isText } from 'domhandler';

/** Elements whose content a browser does not show. */
export const UNSEEN = new Set('script style template noscript noembed noframes iframe datalist'.split(' '));
/** Elements that a browser sets apart from the words around them. */
const SEPARATE = new Set(
  `address article aside blockquote body br button caption center dd details dialog dir div dl dt fieldset figcaption
  figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr img input legend li listing main menu nav ol optgroup option p
  pre search section select summary table tbody td textarea tfoot th thead title tr ul xmp`.split(/\s+/),
);

/** On one line. The element's own name is not looked at, so that selecting a script gives its code. */
export function textOf(node: AnyNode): string {
  return collapse(contentOf(node, ' ')).trim();
}

/** As `textOf`, but each `pre` keeps its white space, and stands on lines of its own. */
export function textWithPre(node: AnyNode): string {
  if (isPreformatted(node)) return preformatted(node);
  const blocks: string[] = [];
  let words = '';
  const visit = (child: AnyNode) => {
    if (isText(child)) words += child.data;
    if (!isTag(child) || UNSEEN.has(child.name)) return;
    if (child.name === 'pre') {
      blocks.push(collapse(words).trim(), preformatted(child));
      words = '';
      return;
    }
    const gap = SEPARATE.has(child.name) ? ' ' : '';
    words += gap;
    child.children.forEach(visit);
    words += gap;
  };
  if (hasChildren(node)) node.children.forEach(visit);
  return [...blocks, collapse(words).trim()].filter(Boolean).join('\n');
}

/** HTML does not count a line break straight after `<pre>` as content. */
export function preformatted(node: AnyNode): string {
  const text = contentOf(node, '\n');
  const first = isTag(node) && node.name === 'pre' ? node.firstChild : null;
  return first && isText(first) ? text.replace(/^\r?\n/, '') : text;
}

function isPreformatted(node: AnyNode | null): boolean {
  return (
    node !== null && isTag(node) && (/^(pre|textarea|script|style)$/.test(node.name) || isPreformatted(node.parent))
  );
}

/** The parser bounds the depth of the tree, and so of this recursion. */
function contentOf(node: AnyNode, gap: string): string {
  const parts: string[] = [];
  const separate = () => {
    if (parts.length > 0 && !parts.at(-1)?.endsWith(gap)) parts.push(gap);
  };
  const visit = (child: AnyNode) => {
    if (isText(child)) parts.push(child.data);
    if (!isTag(child) || UNSEEN.has(child.name)) return;
    if (child.name === 'br') parts.push(gap);
    if (SEPARATE.has(child.name)) separate();
    child.children.forEach(visit);
    if (SEPARATE.has(child.name)) separate();
  };
  if (hasChildren(node)) node.children.forEach(visit);
  return parts.join('');
}

function collapse(text: string): string {
  return text.replace(/\s+/g, ' ');
}
