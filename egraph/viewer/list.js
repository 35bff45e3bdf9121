// The list of classes, with its search and filters.

const listed = ranked(
  new Set([...roots, ...classes.filter((eclass) => eclass.names.length), ...rootTerms, ...classes]),
  (eclass) => !!eclass.scaffolding,
);
/** The classes that the search and the filters keep. */
let kept = [];

const showsScaffolding = () => byId("scaffolding").checked;
const searchable = (parts) => parts.join("\n").toLowerCase().replaceAll(" ", "");

/**
 * How far these members of a class are from what was typed. 0: it is the class's name. 1: it is a member.
 * 2: the class holds every word itself. 3: a formula mentions some, perhaps in an operand. Infinity: no match.
 */
function distance(eclass, members, query) {
  if (!query || eclass.id === query || eclass.names.includes(query)) return 0;
  const [wanted, words] = [searchable([query]), query.toLowerCase().split(/\s+/)];
  const formulas = members.map((node) => (node.text ??= searchable([formulaOf(node)])));
  formulas.push(...eclass.stories.map((story) => searchable([story.input ?? ""])));
  if (formulas.includes(wanted)) return 1;
  const own = searchable([
    eclass.id,
    eclass.sort ?? "",
    ...eclass.names,
    ...members.flatMap((node) => [node.id, node.op]),
  ]);
  const rest = words.filter((word) => !own.includes(word));
  if (!rest.length) return 2;
  return rest.every((word) => formulas.some((text) => text.includes(word))) ? 3 : Infinity;
}

/** The classes to list, how many more only mention the query, and how many each filter hides. */
function search() {
  const [query, sort] = [byId("search").value.trim(), byId("sort").value];
  const everywhere = new Map(listed.map((eclass) => [eclass, distance(eclass, eclass.nodes, query)]));
  // A word that some class holds itself is taken for a name or an operator, and other text for a formula.
  const isHeld = !/[*+%/()<>&|^=]/.test(query) && [...everywhere.values()].some((far) => far < 3);
  const furthest = isHeld && !byId("mentions").checked ? 2 : 3;
  const [found, hidden] = [new Map(), new Map()];
  let mentions = 0;
  for (const [eclass, least] of everywhere) {
    if (least === Infinity) continue;
    const members = eclass.nodes.filter((node) => showsScaffolding() || !node.scaffolding);
    const far = members.length < eclass.nodes.length ? distance(eclass, members, query) : least;
    const filter =
      (!showsScaffolding() && (eclass.scaffolding || far > Math.max(furthest, least)) && "as scaffolding") ||
      (sort && eclass.sort !== sort && "by the choice of sort") ||
      (byId("only-term").checked && !rootTerms.has(eclass) && "as outside the roots' terms");
    if (isHeld && far === 3 && !filter) mentions += 1;
    if (least > furthest) continue;
    if (filter) hidden.set(filter, (hidden.get(filter) ?? 0) + 1);
    else found.set(eclass, far);
  }
  return { shown: ranked(found.keys(), (eclass) => found.get(eclass)), mentions, hidden };
}

function drawSorts(chosen = byId("sort").value) {
  const select = byId("sort");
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

function drawList(range = []) {
  const { shown, mentions, hidden } = search();
  kept = shown;
  const reasons = [...hidden].map(([filter, count]) => `, and ${count.toLocaleString("en")} hidden ${filter}`);
  byId("count").textContent = counted(kept.length, "class", "classes") + reasons.join("");
  byId("reveal").hidden = !hidden.size || (kept.length > 0 && !byId("search").value.trim());
  byId("mentions-label").hidden = !mentions;
  byId("mentions-count").textContent = `Also ${mentions.toLocaleString("en")} with it in an operand`;
  drawEntries(...range);
}

function drawEntries(start, end) {
  byId("classes").replaceChildren();
  byId("classes").scrollTop = 0;
  appendPaged(byId("classes"), kept, drawnEntry, start, end);
  markCurrent();
}

/** The member that an entry shows: the one that was searched for, or else the extracted one. */
function bestMatch(eclass) {
  const query = byId("search").value.trim();
  const members = ranked(eclass.nodes, (node) => (node.extracted ? 0 : node.scaffolding ? 2 : 1));
  const shown = members.filter((node, place) => place === 0 || showsScaffolding() || !node.scaffolding);
  return ranked(shown, (node) => Math.min(distance(eclass, [node], query), 4))[0];
}

function drawnEntry(eclass) {
  const label = clipped(headingOf(eclass), 200);
  return element(
    "a",
    { href: addressOf(eclass), class: rootTerms.has(eclass) ? "extracted" : "", tabindex: -1 },
    element("span", {}, label, roots.has(eclass) && tag("root"), eclass.names.length > 0 && tag(eclass.id)),
    element("code", {}, clipped(formulaOf(bestMatch(eclass)), 200)),
  );
}

/** The whole list is one stop of the Tab key, and the arrow keys move within it. */
function markCurrent() {
  const entries = [...byId("classes").querySelectorAll("a")];
  const marked = current && entries.find((entry) => entry.getAttribute("href") === addressOf(current));
  for (const entry of entries) {
    entry.ariaCurrent = entry === marked ? "true" : null;
    entry.tabIndex = entry === (marked ?? entries[0]) ? 0 : -1;
  }
  return marked;
}

function scrollListToCurrent() {
  const [list, place] = [byId("classes"), kept.indexOf(current)];
  if (!markCurrent() && place >= 0) drawEntries(Math.max(place - PAGE_LENGTH / 2, 0));
  const entry = markCurrent();
  if (!entry) return;
  // scrollIntoView would also scroll a notebook that holds the page.
  const [box, frame] = [entry.getBoundingClientRect(), list.getBoundingClientRect()];
  if (box.top < frame.top || box.bottom > frame.bottom) list.scrollTop += box.top - frame.top - frame.height / 2;
}

byId("classes").addEventListener("keydown", (event) => {
  const { nextElementSibling, previousElementSibling } = event.target;
  const next = { ArrowDown: nextElementSibling, ArrowUp: previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
// Focus leaves from the entry that the arrow keys reached, so that entry becomes the stop.
byId("classes").addEventListener("focusin", ({ target }) => {
  if (!target.matches("a")) return;
  for (const entry of byId("classes").querySelectorAll("a")) entry.tabIndex = entry === target ? 0 : -1;
});
