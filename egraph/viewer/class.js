// The class that is open.

const FIRST_ROWS = 8;
const MOST_OPERANDS = 500;

let current = null;

const isShown = (node) =>
  showsScaffolding() || !node.scaffolding || (node.eclass === current && current.scaffolding);
const rounded = (cost) => (/\.\d{5}/.test(cost) ? String(Number(Number(cost).toPrecision(6))) : cost);

function drawnRow(node, caption, links, isHighlighted) {
  const marks = [
    isHighlighted && "extracted",
    node.subsumed && "subsumed",
    node.scaffolding && "scaffolding",
  ].filter(Boolean);
  const pieces = node.formula.map((piece) => (typeof piece === "string" ? piece : linkTo(piece)));
  const details = [!node.id.endsWith(`-${node.op}`) && formulaOf(node) !== node.op && node.op, node.id];
  return element(
    "div",
    { class: ["row", ...marks].join(" ") },
    element(
      "div",
      {},
      element("code", { class: "formula" }, pieces),
      marks.map(tag),
      element(
        "p",
        { class: "links quiet" },
        links.length > 0 && `${caption} `,
        links.slice(0, MOST_OPERANDS).flatMap(([eclass, text]) => [linkTo(eclass, text), " "]),
        links.length > MOST_OPERANDS && `and ${counted(links.length - MOST_OPERANDS, "more operand")}`,
      ),
      quiet(details.filter(Boolean).join(" \u00b7 ")),
    ),
    element(
      "div",
      { class: "costs" },
      element("p", { class: "cost" }, node.total ? `cost ${rounded(node.total)}` : "no finite cost"),
      element("p", { class: "own quiet" }, `operator alone ${rounded(node.cost)}`),
    ),
  );
}

function drawRows(section, title, all, range, draw) {
  const shown = all.filter(isShown);
  const hidden = all.length - shown.length;
  section.replaceChildren(element("h3", {}, `${title} (${shown.length.toLocaleString("en")})`));
  appendPaged(section, shown, draw, ...range);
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

function drawMissing(address) {
  const first = listed[0] && element("p", {}, "Search the list, or open ", linkTo(listed[0], labelOf(listed[0])), ".");
  const message = `This file has no class with the id or name \u201c${clipped(decoded(address), 200)}\u201d.`;
  filled(byId("missing"), {}, [element("p", {}, message), first]);
}

/** `ranges` has the rows to draw of each section, where more than its first were open. */
function drawClass(ranges = {}) {
  const isMissing = !current && location.hash !== "";
  const subject = current ? clipped(headingOf(current), 80) : isMissing && "No such class";
  document.title = [subject, document.querySelector("h1").textContent].filter(Boolean).join(" \u00b7 ");
  byId("class").hidden = !current;
  byId("missing").replaceChildren();
  if (isMissing) drawMissing(location.hash);
  if (!current) return;
  const tags = [current.names.length > 0 && current.id, current.sort, roots.has(current) && "root"];
  byId("name").replaceChildren(headingOf(current), ...tags.filter(Boolean).map(tag));
  byId("heading").replaceChildren();
  filled(byId("heading"), {}, [
    current.facts.map(quiet),
    !current.choice && quiet("No term is extracted from this class."),
  ]);
  drawStories(byId("stories"), current.stories);
  const byCost = ranked(current.nodes, (node) => (isFinite(node.total) ? Number(node.total) : Number.MAX_VALUE));
  const members = ranked(byCost, (node) => !node.extracted);
  drawRows(byId("members"), "Members", members, ranges.members ?? [0, FIRST_ROWS], (node) =>
    drawnRow(node, "operands:", node.children.map((child) => [child]), node.extracted),
  );
  if (current.stories.length) {
    const note = "Equal terms, each written and priced with its operands already simplified.";
    byId("members").firstChild.after(quiet(note));
  }
  drawAddresses();
  drawNeighbourhood(byId("graph"), current, Number(byId("depth").value), isShown);
  drawRows(byId("users"), "Used by", current.users, ranges.users ?? [], (node) =>
    drawnRow(node, "in class", [[node.eclass, labelOf(node.eclass)]], node.extracted && rootTerms.has(node.eclass)),
  );
}
