// The e-graph as linked objects, and the address of each class.

const data = JSON.parse(document.getElementById("data").textContent);

const classes = data.classes.map((fields) => ({ names: [], facts: [], stories: [], ...fields, nodes: [], users: [] }));
const nodes = data.nodes.map((fields) => ({
  ...fields,
  eclass: classes[fields.eclass],
  formula: (fields.formula ?? [fields.op]).map((piece) => (typeof piece === "number" ? classes[piece] : piece)),
  children: (fields.children ?? []).map((index) => classes[index]),
}));
for (const node of nodes) {
  node.eclass.nodes.push(node);
  if (node.extracted) node.eclass.choice = node;
  for (const child of new Set(node.children)) child.users.push(node);
}
const roots = new Set(data.roots.map((index) => classes[index]));

/** The classes in the extracted terms of these classes. */
function termOf(starts) {
  const reached = new Set([...starts].filter((eclass) => eclass.choice));
  for (const eclass of reached) for (const child of eclass.choice.children) reached.add(child);
  return reached;
}

const rootTerms = termOf(roots);

/** The items in order of rank, and otherwise as they were. */
function ranked(items, rank) {
  return [...items].sort((a, b) => rank(a) - rank(b));
}

const labelOf = (eclass) => eclass.names[0] || eclass.id;
const headingOf = (eclass) => eclass.names.join(", ") || eclass.id;
const formulaOf = (node) => node.formula.map((piece) => piece.label ?? piece).join("");
const summaryOf = (eclass) => formulaOf(eclass.choice ?? eclass.nodes[0]);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function clipped(text, width) {
  return text.length > width ? `${text.slice(0, width - 1)}\u2026` : text;
}

// A lone surrogate cannot be percent-encoded, so it is spelled as JSON spells it.
const addressOf = (eclass) => `#${encodeURIComponent(JSON.stringify(eclass.id).slice(1, -1))}`;

/** The text of an address, which may have been typed with or without percent-encoding. */
function decoded(address) {
  // This decoder leaves a stray `%` as it is. It would take `+` and `&` for a form's.
  return new URLSearchParams(`=${address.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("");
}

/** The page's own spelling comes first, and an id before a name. egglog's names begin with a dollar sign. */
function classAt(address) {
  const text = decoded(address);
  for (const fits of [
    (name) => addressOf({ id: name }) === address,
    (name) => name === text || name === address.slice(1),
    (name) => name === `$${text}`,
  ]) {
    const found = classes.find(({ id }) => fits(id)) ?? classes.find(({ names }) => names.some(fits));
    if (found) return found;
  }
  return null;
}
