/** A symmetric net's declarations. A *sort* is PNML's word for a finite type. A colour is a value of one, kept as its index. */
import type { Element } from './xml.js';

export interface Sort {
  /** Equal for sorts that are the same. */
  readonly id: string;
  readonly size: number;
  /** For a product of two or more sorts. Colours are numbered with the last part as the lowest digit. */
  readonly parts?: readonly Sort[];
  /** For a range of integers: its first. */
  readonly start?: number;
  show(colour: number): string;
}

export interface Constant {
  readonly sort: Sort;
  readonly colour: number;
  /** For an element of a partition: the colours that it stands for. */
  readonly members?: { readonly sort: Sort; readonly colours: readonly number[] };
}

export const DOT: Sort = { id: 'dot', size: 1, show: () => '•' };
export const BOOL: Sort = { id: 'bool', size: 2, show: (colour) => String(colour === 1) };

export function productOf(parts: readonly Sort[], where: Element): Sort {
  if (parts.length <= 1) return parts[0] ?? DOT;
  const size = parts.reduce((product, part) => product * part.size, 1);
  if (size > Number.MAX_SAFE_INTEGER) where.refuse('the sort has more colours than can be counted');
  const show = (colour: number) => {
    let weight = size;
    const shown = parts.map((part) => {
      weight /= part.size;
      return part.show(Math.floor(colour / weight) % part.size);
    });
    return `(${shown.join(', ')})`;
  };
  return { id: `(${parts.map(({ id }) => id).join(' × ')})`, size, parts, show };
}

export class Declarations {
  readonly variables = new Map<string, { readonly name: string; readonly sort: Sort }>();
  readonly constants = new Map<string, Constant>();
  /** By partition, then by colour of the sort that it divides: its element. */
  readonly partitions = new Map<string, { readonly sort: Sort; readonly of: Sort; readonly elements: number[] }>();
  private readonly declared = new Map<string, Element>();
  /** Undefined for one that is being read. */
  private readonly sorts = new Map<string, Sort | undefined>();

  constructor(declarations: readonly Element[]) {
    for (const each of declarations) {
      if (!['namedsort', 'variabledecl', 'partition'].includes(each.name)) each.unsupported();
      if (this.declared.has(each.attribute('id'))) each.refuse(`the id '${each.attribute('id')}' is used twice`);
      this.declared.set(each.attribute('id'), each);
    }
    for (const [id, each] of this.declared) {
      if (each.name !== 'variabledecl') this.named(id, each);
      else this.variables.set(id, { name: each.attributes.name ?? id, sort: this.sortOf(each.content) });
    }
  }

  sortOf(element: Element, name = `the sort at line ${element.line}`): Sort {
    switch (element.name) {
      case 'dot':
        return DOT;
      case 'bool':
        return BOOL;
      case 'usersort':
        return this.named(element.attribute('declaration'), element);
      case 'productsort':
        return productOf(
          element.children.map((part) => this.sortOf(part)),
          element,
        );
      case 'cyclicenumeration':
      case 'finiteenumeration':
        return this.enumeration(name, element.allow('feconstant'), element.children);
      case 'finiteintrange': {
        const start = element.integer(element.attribute('start'), -(2 ** 31));
        const end = element.integer(element.attribute('end'), start);
        return { id: `${start}..${end}`, size: end - start + 1, start, show: (colour) => String(start + colour) };
      }
      default:
        return element.unsupported();
    }
  }

  private named(id: string, user: Element): Sort {
    if (this.sorts.has(id)) return this.sorts.get(id) ?? user.refuse(`the sort '${id}' is defined by itself`);
    const element = this.declared.get(id);
    if (!element || element.name === 'variabledecl') return user.refuse(`no sort '${id}' is declared`);
    this.sorts.set(id, undefined);
    const sort = element.name === 'partition' ? this.partition(id, element) : this.sortOf(element.content, `'${id}'`);
    this.sorts.set(id, sort);
    return sort;
  }

  private enumeration(id: string, element: Element, constants: readonly Element[]): Sort {
    if (constants.length === 0) element.refuse(`<${element.name}> has no constants`);
    const names = constants.map((constant) => constant.attributes.name ?? constant.attribute('id'));
    const sort: Sort = { id, size: names.length, show: (colour) => names[colour]! };
    for (const [colour, constant] of constants.entries()) {
      if (this.constants.has(constant.attribute('id')))
        constant.refuse(`the id '${constant.attribute('id')}' is used twice`);
      this.constants.set(constant.attribute('id'), { sort, colour });
    }
    return sort;
  }

  private partition(id: string, element: Element): Sort {
    const parts = element.all('partitionelement');
    const of = this.sortOf(element.children.find((child) => !parts.includes(child)) ?? element);
    const sort = this.enumeration(`'${id}'`, element, parts);
    const elements: number[] = [];
    for (const [colour, part] of parts.entries()) {
      const colours = part.allow('useroperator').children.map((member) => {
        const constant = this.constants.get(member.attribute('declaration'));
        return constant?.sort.id === of.id ? constant.colour : member.refuse(`this is no constant of ${of.id}`);
      });
      for (const member of colours) elements[member] = colour;
      this.constants.set(part.attribute('id'), { sort, colour, members: { sort: of, colours } });
    }
    if (Object.keys(elements).length < of.size) element.refuse(`the partition leaves out a colour of ${of.id}`);
    this.partitions.set(id, { sort, of, elements });
    return sort;
  }
}
