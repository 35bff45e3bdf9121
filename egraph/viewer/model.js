// The e-graph as linked objects, and the one way in which elements are made.

const data = JSON.parse(document.getElementById("data").textContent);

const classes = data.classes.map((fields) => ({ names: [], facts: [], ...fields, nodes: [], users: [] }));
const nodes = data.nodes.map((fields) => ({
  ...fields,
  eclass: classes[fields.eclass],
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

/** The items in order of rank, and otherwise as they were. */
function ranked(items, rank) {
  return [...items].sort((a, b) => rank(a) - rank(b));
}

const labelOf = (eclass) => eclass.names[0] || eclass.id;
const formulaOf = (node) => node.formula ?? node.op;
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function clipped(text, width) {
  return text.length > width ? `${text.slice(0, width - 1)}\u2026` : text;
}

/** Strings among the children become text nodes, so nothing from the file is ever read as markup. */
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const byId = (id) => document.getElementById(id);
const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);

// A lone surrogate cannot be percent-encoded, so it is spelled as JSON spells it.
const addressOf = (eclass) => `#${encodeURIComponent(JSON.stringify(eclass.id).slice(1, -1))}`;
