// Draws a class, with its users in a column to the left and its operands in columns to the right.

const BOX = { width: 190, line: 17, gapX: 40, gapY: 10, characters: 26 };
const CENTRED_HEIGHT = 320;
const MOST_BOXES = 10;
const MOST_LINES = 6;

/** Columns of boxes. Where there are too many, the extracted term is kept first. */
function columnsAround(centre, depth, isShown, term) {
  const placed = new Set([centre]);
  const boxOf = (eclass, members) => {
    const lines = ranked(members, (node) => (node.extracted ? 0 : node.subsumed ? 2 : 1)).slice(
      0,
      MOST_LINES,
    );
    const rest = eclass.nodes.filter(isShown).length - lines.length;
    return { eclass, lines, rest, height: (1 + lines.length + (rest > 0)) * BOX.line + 5 };
  };
  const columnOf = (candidates, membersOf) => {
    const fresh = [...new Set(candidates)].filter((eclass) => !placed.has(eclass));
    const kept = new Set(ranked(fresh, (eclass) => !term.has(eclass)).slice(0, MOST_BOXES));
    for (const eclass of kept) placed.add(eclass);
    const boxes = fresh
      .filter((eclass) => kept.has(eclass))
      .map((eclass) => boxOf(eclass, membersOf(eclass)));
    return { boxes, rest: fresh.length - kept.size };
  };

  const columns = [{ boxes: [boxOf(centre, centre.nodes.filter(isShown))], rest: 0 }];
  while (columns.length <= depth) {
    const operands = columns.at(-1).boxes.flatMap((box) => box.lines.flatMap((node) => node.children));
    columns.push(columnOf(operands, (eclass) => eclass.nodes.filter(isShown)));
  }
  const users = new Set(centre.users.filter(isShown));
  const using = (eclass) => eclass.nodes.filter((node) => users.has(node));
  columns.unshift(
    columnOf(
      [...users].map((node) => node.eclass),
      using,
    ),
  );
  return columns.filter((column) => column.boxes.length);
}

/** Gives each box and column its place, and returns the size of the whole. */
function arrange(columns) {
  const heightOf = (column) =>
    column.boxes.reduce((sum, box) => sum + box.height + BOX.gapY, column.rest ? BOX.line : 0);
  const height = Math.max(...columns.map(heightOf));
  columns.forEach((column, index) => {
    column.x = BOX.gapX / 2 + index * (BOX.width + BOX.gapX);
    // Short columns stay near the top, where they are seen without scrolling.
    column.bottom = (Math.max(Math.min(height, CENTRED_HEIGHT) - heightOf(column), 0) + BOX.gapY) / 2;
    for (const box of column.boxes) {
      Object.assign(box, { x: column.x, y: column.bottom });
      column.bottom += box.height + BOX.gapY;
    }
  });
  return { width: columns.length * (BOX.width + BOX.gapX), height };
}

function drawnEdge(from, line, to, isExtracted) {
  const [x, y] = [from.x + BOX.width, from.y + (line + 1.5) * BOX.line + 2];
  // An edge that does not lead rightwards enters its class from the right.
  const side = to.x > from.x ? -1 : 1;
  const [endX, endY] = [side < 0 ? to.x : to.x + BOX.width, to.y + BOX.line / 2 + 2];
  const bend = BOX.gapX * 0.55;
  const curve = `M${x} ${y}C${x + bend} ${y} ${endX + side * bend} ${endY} ${endX} ${endY}`;
  const arrow = `m${side * 5} -3l${-side * 5} 3l${side * 5} 3`;
  const isShort = side < 0 && endX - x === BOX.gapX;
  return shape("path", { d: curve + arrow, class: isExtracted ? "extracted" : isShort ? "" : "faint" });
}

function drawnBox(box, isCurrent, inTerm) {
  const text = (line, content, kind, tip) =>
    shape(
      "text",
      { x: box.x + 8, y: box.y + line * BOX.line + 14, class: kind },
      clipped(content, BOX.characters),
      shape("title", {}, clipped(tip ?? content, 400)),
    );
  const highlight = (line) =>
    shape("rect", {
      x: box.x + 3,
      y: box.y + line * BOX.line + 2,
      width: BOX.width - 6,
      height: BOX.line - 1,
      rx: 3,
      class: "extracted",
    });
  return shape(
    "a",
    { href: addressOf(box.eclass), class: isCurrent ? "current" : "" },
    shape("rect", { x: box.x, y: box.y, width: BOX.width, height: box.height, rx: 5, class: "box" }),
    text(0, labelOf(box.eclass), "label", box.eclass.id),
    box.lines.flatMap((node, index) => [
      inTerm(node) && highlight(index + 1),
      text(index + 1, formulaOf(node), node.subsumed ? "subsumed" : "", `${node.op}\n${formulaOf(node)}`),
    ]),
    box.rest > 0 && text(box.lines.length + 1, `and ${counted(box.rest, "more node")}`, "rest"),
  );
}

function drawNeighbourhood(svg, centre, depth, isShown) {
  const term = termOf([centre]);
  const inTerm = (node) => node.extracted && term.has(node.eclass);
  const columns = columnsAround(centre, depth, isShown, term);
  const { width, height } = arrange(columns);
  const boxes = new Map(columns.flatMap((column) => column.boxes).map((box) => [box.eclass, box]));
  const edges = [...boxes.values()].flatMap((box) =>
    box.lines.flatMap((node, line) =>
      [...new Set(node.children)]
        .filter((child) => boxes.has(child))
        .map((child) => drawnEdge(box, line, boxes.get(child), inTerm(node))),
    ),
  );
  const leftOut = ({ x, bottom, rest }) =>
    rest > 0 &&
    shape(
      "text",
      { x: x + 8, y: bottom + 6, class: "rest" },
      `and ${counted(rest, "more class", "more classes")}`,
    );
  svg.replaceChildren();
  filled(svg, { width, height }, [
    edges,
    [...boxes.values()].map((box) => drawnBox(box, box.eclass === centre, inTerm)),
    columns.map(leftOut),
  ]);
  // In a narrow window the class itself is in view, with as much of its users as there is room for.
  const pane = svg.parentElement;
  const room = Math.max(pane.clientWidth - BOX.width, 0);
  pane.scrollLeft = boxes.get(centre).x - (room > 2 * BOX.width + BOX.gapX ? room : room / 3);
}
