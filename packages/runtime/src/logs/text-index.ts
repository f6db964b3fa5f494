/** A node of a radix tree: the texts below it all go on with `label`. */
interface Node {
  label: string;
  /** Whether a text ends here. */
  whole: boolean;
  /** By the first character of their labels. */
  children: Map<number, Node> | undefined;
}

/** `matchAt` gives this when the text ends in the middle of what could become a match. */
export const UNFINISHED = -1;

/** Texts of two or more characters, which can be searched for in a time that does not depend on their number. */
export class TextIndex {
  private readonly root: Node = { label: "", whole: false, children: undefined };
  /** Marks each pair of characters that a text starts with, so that most positions cost one look. */
  private starts: Uint8Array | undefined;

  add(text: string): void {
    (this.starts ??= new Uint8Array(1 << 16))[pairAt(text, 0)] = 1;
    let node = this.root;
    for (let at = 0; at < text.length; at += node.label.length) {
      const children = (node.children ??= new Map<number, Node>());
      const child = children.get(text.charCodeAt(at));
      if (!child) node = { label: text.slice(at), whole: false, children: undefined };
      else node = text.startsWith(child.label, at) ? child : split(child, text, at);
      children.set(text.charCodeAt(at), node);
    }
    node.whole = true;
  }

  /** The first position from `from` on where a text could start, or else the length of `haystack`. */
  nextCandidate(haystack: string, from: number): number {
    const { starts } = this;
    if (!starts) return haystack.length;
    let at = from;
    while (at < haystack.length - 1 && starts[pairAt(haystack, at)] === 0) at++;
    return at;
  }

  /** The length of the longest text at that position, or 0. If `more` may follow, it can also give `UNFINISHED`. */
  matchAt(haystack: string, start: number, more: boolean): number {
    let longest = 0;
    for (let [node, at] = [this.root, start]; node.children;) {
      if (at === haystack.length) return more ? UNFINISHED : longest;
      const child = node.children.get(haystack.charCodeAt(at));
      if (!child) break;
      if (!haystack.startsWith(child.label, at)) {
        const isCutOff =
          more && haystack.length - at < child.label.length && child.label.startsWith(haystack.slice(at));
        return isCutOff ? UNFINISHED : longest;
      }
      node = child;
      at += child.label.length;
      if (child.whole) longest = at - start;
    }
    return longest;
  }
}

function pairAt(text: string, at: number): number {
  return ((text.charCodeAt(at) << 8) ^ text.charCodeAt(at + 1)) & 0xffff;
}

/** Cuts a node's label where it stops agreeing with `text`, and returns the new node above it. */
function split(node: Node, text: string, at: number): Node {
  let shared = 1;
  while (node.label[shared] === text[at + shared]) shared++;
  const label = node.label.slice(0, shared);
  node.label = node.label.slice(shared);
  return { label, whole: false, children: new Map([[node.label.charCodeAt(0), node]]) };
}
