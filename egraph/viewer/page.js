// The list of classes, the chosen class, and the moves between them.

const PAGE_LENGTH = 200;
const FIRST_ROWS = 8;
const MOST_OPERANDS = 500;

const rootTerms = termOf(roots);
const named = classes.filter((eclass) => eclass.names.length);
const listed = ranked(
  new Set([...roots, ...named, ...rootTerms, ...classes]),
  (eclass) => !!eclass.scaffolding,
);
let current = null;

const showsScaffolding = () => byId("scaffolding").checked;
const isShown = (node) =>
  showsScaffolding() || !node.scaffolding || (node.eclass === current && current.scaffolding);
const tag = (text) => element("span", { class: "tag" }, text);
const quiet = (text) => element("p", { class: "quiet" }, text);

function summaryOf(eclass) {
  return formulaOf(eclass.choice ?? eclass.nodes[0]);
}

function linkTo(eclass) {
  const tip = clipped(summaryOf(eclass), 400);
  return element("a", { href: addressOf(eclass), title: tip }, clipped(labelOf(eclass), 80));
}

/** Appends the items a page at a time, so that a huge file opens as fast as a small one. */
function appendPaged(parent, items, draw, start = 0, end = start + PAGE_LENGTH) {
  parent.append(...items.slice(start, end).map(draw));
  if (end >= items.length) return;
  const more = element(
    "button",
    { type: "button" },
    `Show more (${(items.length - end).toLocaleString("en")} left)`,
  );
  more.addEventListener("click", () => {
    more.remove();
    appendPaged(parent, items, draw, end);
  });
  parent.append(more);
}

// The list

const searchable = (parts) => parts.join("\n").toLowerCase().replaceAll(" ", "");

function matches(eclass, words) {
  eclass.text ??= searchable([eclass.id, eclass.sort ?? "", ...eclass.names]);
  const textOf = (node) => (node.text ??= searchable([node.id, node.op, node.formula ?? ""]));
  const members = eclass.nodes.filter(
    (node) => showsScaffolding() || eclass.scaffolding || !node.scaffolding,
  );
  return words.every(
    (word) => eclass.text.includes(word) || members.some((node) => textOf(node).includes(word)),
  );
}

/** A class that is what was typed comes before one that only mentions it deep in a formula. */
function distance(eclass, query) {
  const wanted = searchable([query]);
  if (eclass.id === query || eclass.names.includes(query)) return 0;
  if (eclass.nodes.some((node) => searchable([formulaOf(node)]) === wanted)) return 1;
  return searchable([...eclass.names, ...eclass.nodes.map((node) => node.op)]).includes(wanted) ? 2 : 3;
}

function drawSorts() {
  const select = byId("sort");
  const chosen = select.value;
  const counts = new Map();
  for (const { sort, scaffolding } of classes) {
    if (sort && (showsScaffolding() || !scaffolding)) counts.set(sort, (counts.get(sort) ?? 0) + 1);
  }
  const sorts = ranked([...counts.keys()].sort(), (sort) => sort.startsWith("@"));
  const options = sorts.map((sort) =>
    element("option", { value: sort }, `${clipped(sort, 60)} (${counts.get(sort)})`),
  );
  select.replaceChildren(element("option", { value: "" }, "Every sort"));
  filled(select, {}, options);
  select.value = counts.has(chosen) ? chosen : "";
  select.hidden = !counts.size;
}

function drawList() {
  const query = byId("search").value.trim();
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const [sort, onlyTerms] = [byId("sort").value, byId("only-term").checked];
  const found = listed.filter(
    (eclass) =>
      (!sort || eclass.sort === sort) &&
      (!onlyTerms || rootTerms.has(eclass)) &&
      (!words.length || matches(eclass, words)),
  );
  const visible = found.filter((eclass) => showsScaffolding() || !eclass.scaffolding);
  const shown = query ? ranked(visible, (eclass) => distance(eclass, query)) : visible;
  const hidden = found.length - shown.length;
  byId("count").textContent =
    counted(shown.length, "class", "classes") +
    (hidden ? `, and ${hidden.toLocaleString("en")} hidden as scaffolding` : "");
  byId("classes").replaceChildren();
  byId("classes").scrollTop = 0;
  appendPaged(byId("classes"), shown, drawnEntry);
}

function drawnEntry(eclass) {
  const attributes = { href: addressOf(eclass), class: rootTerms.has(eclass) ? "extracted" : "" };
  if (eclass === current) attributes["aria-current"] = "true";
  const label = clipped(eclass.names.join(", ") || eclass.id, 200);
  return element(
    "a",
    attributes,
    element("span", {}, label, roots.has(eclass) && tag("root"), eclass.names.length > 0 && tag(eclass.id)),
    element("code", {}, clipped(summaryOf(eclass), 200)),
  );
}

// The chosen class

function drawnRow(node, links, isHighlighted) {
  const marks = [
    isHighlighted && "extracted",
    node.subsumed && "subsumed",
    node.scaffolding && "scaffolding",
  ].filter(Boolean);
  const formula = element("code", { class: "formula" }, formulaOf(node));
  const details = [node.formula && !node.id.endsWith(`-${node.op}`) && node.op, node.id, `cost ${node.cost}`];
  return element(
    "div",
    { class: ["row", ...marks].join(" ") },
    element("div", {}, formula, marks.map(tag), quiet(details.filter(Boolean).join(" \u00b7 "))),
    element(
      "div",
      {},
      links.slice(0, MOST_OPERANDS).flatMap((eclass) => [linkTo(eclass), " "]),
      links.length > MOST_OPERANDS && quiet(`and ${counted(links.length - MOST_OPERANDS, "more operand")}`),
    ),
  );
}

function drawRows(section, title, all, firstRows, draw) {
  const shown = all.filter(isShown);
  const hidden = all.length - shown.length;
  section.replaceChildren(element("h3", {}, `${title} (${shown.length.toLocaleString("en")})`));
  appendPaged(section, shown, draw, 0, firstRows);
  if (hidden) section.append(quiet(`${counted(hidden, "node")} hidden as scaffolding`));
}

function drawAddresses() {
  const section = byId("addresses");
  section.replaceChildren();
  if (!current.picture) return;
  // restride drew this picture, and escaped its text.
  const picture = new DOMParser().parseFromString(current.picture, "image/svg+xml").documentElement;
  section.append(element("h3", {}, "Addresses"), element("div", { class: "scroll" }, picture));
}

function drawClass() {
  byId("neighbourhood").hidden = !current;
  if (!current) return;
  const tags = [current.names.length > 0 && current.id, current.sort, roots.has(current) && "root"].filter(
    Boolean,
  );
  byId("heading").replaceChildren(element("h2", {}, current.names.join(", ") || current.id, tags.map(tag)));
  filled(byId("heading"), {}, [
    current.facts.map(quiet),
    !current.choice && quiet("No term is extracted from this class."),
  ]);
  const members = ranked(current.nodes, (node) => !node.extracted);
  drawRows(byId("members"), "Members", members, FIRST_ROWS, (node) =>
    drawnRow(node, node.children, node.extracted),
  );
  drawAddresses();
  drawNeighbourhood(byId("graph"), current, Number(byId("depth").value), isShown);
  drawRows(byId("users"), "Used by", current.users, PAGE_LENGTH, (node) =>
    drawnRow(node, [node.eclass], node.extracted && rootTerms.has(node.eclass)),
  );
}

// Moving about

function classAt(address) {
  const isNamed = (eclass) => eclass.names.some((name) => addressOf({ id: name }) === address);
  return classes.find((eclass) => addressOf(eclass) === address) ?? classes.find(isNamed);
}

function visit(address) {
  const next = classAt(address) ?? listed[0] ?? null;
  if (next && next === current) return;
  current = next;
  for (const entry of byId("classes").querySelectorAll("a")) {
    if (entry.getAttribute("href") === addressOf(current)) entry.setAttribute("aria-current", "true");
    else entry.removeAttribute("aria-current");
  }
  drawClass();
}

function follow(link) {
  const fromGraph = byId("graph").contains(link);
  const address = link.getAttribute("href");
  visit(address);
  location.hash = address;
  if (fromGraph) byId("neighbourhood").scrollIntoView({ block: "nearest" });
  else document.querySelector("main").scrollTop = 0;
}

// In a notebook's frame a plain link would resolve against the notebook's own address.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  follow(link);
});
document.addEventListener("keydown", (event) => {
  const [search, first] = [byId("search"), byId("classes").querySelector("a")];
  if (event.target === search) {
    if (event.key === "Enter" && first) follow(first);
  } else if (event.key === "/") {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
window.addEventListener("hashchange", () => visit(location.hash));
byId("search").addEventListener("input", drawList);
byId("sort").addEventListener("change", drawList);
byId("only-term").addEventListener("change", drawList);
byId("depth").addEventListener("change", drawClass);
byId("scaffolding").addEventListener("change", () => {
  drawSorts();
  drawList();
  drawClass();
});

byId("summary").textContent =
  `${counted(nodes.length, "node")} in ${counted(classes.length, "class", "classes")}, ${counted(roots.size, "root")}`;
byId("only-term-label").hidden = !rootTerms.size;
filled(
  byId("notes"),
  {},
  data.notes.map((note) => element("p", {}, note)),
);
visit(location.hash);
drawSorts();
drawList();
