// The moves between classes. Each entry of the browser's history keeps the controls and the scroll positions.

const CONTROLS = ["search", "mentions", "scaffolding", "only-term", "sort", "depth"].map(byId);
const PANES = ["classes", "main", "graph-pane"].map(byId);
const PAGED = ["classes", "members", "users"];

const settingOf = (control) => (control.type === "checkbox" ? "checked" : "value");
let isFollowing = false;
let remembered, scrolling;

function remember() {
  const state = {
    address: location.hash,
    settings: Object.fromEntries(CONTROLS.map((control) => [control.id, control[settingOf(control)]])),
    ranges: Object.fromEntries(PAGED.map((id) => [id, byId(id).drawn])),
    scrolls: PANES.map((pane) => [pane.scrollLeft, pane.scrollTop]),
  };
  // Browsers limit how often the history may change.
  if (JSON.stringify(state) !== JSON.stringify(history.state)) history.replaceState(state, "");
  remembered = JSON.stringify(state);
}

/** Shows what the address names, as it was left if this entry of the history was seen before. */
function arrive() {
  const state = history.state;
  current = location.hash ? classAt(location.hash) : (listed[0] ?? null);
  if (state) for (const control of CONTROLS) control[settingOf(control)] = state.settings[control.id];
  drawSorts(state?.settings.sort);
  drawList(state?.ranges.classes);
  drawClass(state?.ranges);
  if (state) PANES.forEach((pane, place) => pane.scrollTo(...state.scrolls[place]));
  else {
    byId("main").scrollTop = 0;
    scrollListToCurrent();
  }
  remember();
}

function follow(link) {
  const [fromGraph, fromClass] = ["graph", "main"].map((id) => byId(id).contains(link));
  const address = link.getAttribute("href");
  remember();
  isFollowing = true;
  location.hash = address;
  isFollowing = false;
  current = classAt(address);
  drawClass();
  scrollListToCurrent();
  byId("main").scrollTop = 0;
  if (fromGraph) {
    byId("neighbourhood").scrollIntoView({ block: "nearest" });
    byId("graph").querySelector(".current").scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  // The link is gone, and the keyboard would otherwise start again from the top.
  if (fromClass) (fromGraph ? byId("graph").querySelector(".current") : byId("name")).focus({ preventScroll: true });
  remember();
}

function applyFilters() {
  drawSorts();
  drawList();
  if (!byId("search").value.trim()) scrollListToCurrent();
}

// In a notebook's frame a plain link would resolve against the notebook's own address.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  follow(link);
});
document.addEventListener("keydown", (event) => {
  const [box, first] = [byId("search"), byId("classes").querySelector("a")];
  if (event.target === box) {
    if (event.key === "Enter" && first) follow(first);
    if (event.key === "ArrowDown" && first) {
      event.preventDefault();
      first.focus();
    }
  } else if (event.key === "/") {
    event.preventDefault();
    box.focus();
    box.select();
  }
});
window.addEventListener("popstate", () => {
  if (!isFollowing && JSON.stringify(history.state) !== remembered) arrive();
});
for (const control of CONTROLS) {
  control.addEventListener(control.id === "search" ? "input" : "change", () => {
    if (control.id !== "depth") applyFilters();
    if (control.id === "depth" || control.id === "scaffolding") drawClass();
    remember();
  });
}
for (const pane of PANES) {
  pane.addEventListener("scroll", () => {
    clearTimeout(scrolling);
    scrolling = setTimeout(remember, 100);
  });
}
byId("reveal").addEventListener("click", () => {
  byId("sort").value = "";
  byId("only-term").checked = false;
  if (search().hidden.size) byId("scaffolding").checked = true;
  applyFilters();
  drawClass();
  remember();
});

byId("summary").textContent =
  `${counted(nodes.length, "node")} in ${counted(classes.length, "class", "classes")}, ${counted(roots.size, "root")}`;
byId("only-term-label").hidden = !rootTerms.size;
filled(
  byId("notes"),
  {},
  data.notes.map((note) => element("p", {}, note)),
);
arrive();
