// The one way in which elements are made, and the small ones that every part uses.

const PAGE_LENGTH = 200;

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

const tag = (text) => element("span", { class: "tag" }, text);
const quiet = (text) => element("p", { class: "quiet" }, text);

function button(text, act) {
  const made = element("button", { type: "button" }, text);
  made.addEventListener("click", act);
  return made;
}

function linkTo(eclass, text = eclass.label) {
  const tip = clipped(`${headingOf(eclass)}: ${summaryOf(eclass)}`, 400);
  return element("a", { href: addressOf(eclass), title: tip }, clipped(text, 90));
}

/** Appends the items a page at a time, so that a huge file opens as fast as a small one. */
function appendPaged(parent, items, draw, start = 0, end = start + PAGE_LENGTH) {
  if (start >= items.length) start = 0; // The page was written anew, and then reloaded.
  const page = (from, to) => items.slice(from, to).map(draw);
  const earlier = button("", () => grow(Math.max(start - PAGE_LENGTH, 0), end));
  const more = button("", () => grow(start, end + PAGE_LENGTH));
  function grow(from, to) {
    earlier.after(...page(from, start));
    more.before(...page(end, to));
    parent.drawn = [start, end] = [from, to];
    earlier.textContent = `Show earlier (${start.toLocaleString("en")} left)`;
    more.textContent = `Show more (${(items.length - end).toLocaleString("en")} left)`;
    if (start === 0) earlier.remove();
    if (end >= items.length) more.remove();
  }
  filled(parent, {}, [earlier, page(start, end), more]);
  grow(start, end);
}
