// Which functions match the search, and which stacks pass through them.

/**
 * A pattern that is no regular expression, such as "operator[", is plain text.
 * @param {string} text
 */
function compilePattern(text) {
  const flags = /[A-Z]/.test(text.replace(/\\./g, "")) ? "" : "i";
  try {
    return { pattern: new RegExp(text, flags), isPlain: false };
  } catch {
    return { pattern: new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flags), isPlain: true };
  }
}

export class Search {
  /**
   * @param {import("./tree.js").Tree} tree
   * @param {string} text
   * @param {boolean} templates Template arguments are shown. Hidden ones match only on request.
   */
  constructor(tree, text, templates) {
    const { pattern, isPlain } = compilePattern(text);
    const inArguments = templates || text.includes("<");
    this.isPlain = isPlain;
    /** By function. */
    this.matches = Uint8Array.from(tree.profile.functions, ({ name, shortName }) =>
      Number(pattern.test(shortName) || (inArguments && pattern.test(name))),
    );
    /** By node: whether its stack holds a match. */
    this.covered = new Uint8Array(tree.count);
    for (let node = 1; node < tree.count; node++) {
      if (!this.matches[tree.func[node]]) continue;
      this.covered.fill(1, node, tree.end[node]);
      node = tree.end[node] - 1;
    }
  }
}
