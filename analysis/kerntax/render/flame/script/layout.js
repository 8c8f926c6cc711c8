// Where the boxes go, and their colours and labels, as in layout.py and paint.py.

const { margin: MARGIN, row: ROW, character, inset, leastFolded } = data.layout;
const CALLERS_SHOWN = [2, 5]; // the first and the last, under a frame that is zoomed into
const unfolded = new WeakSet();

// One node for a run of frames, of which each calls the next.
function fold(run, opened) {
  if (!data.layout.folds || run.length < leastFolded || run.some((node) => opened.has(node))) return undefined;
  const frame = { name: `[${figure(run.length, 0)} frames]`, kind: "process", paint: "process" };
  return { ...run[0], frame, run };
}

// The user frames above this one that take nearly all of it, each from the one before.
function straightRun(node, column, zoom, minWidth) {
  const run = [];
  const least = Math.max(node.weights[column] * zoom - minWidth, minWidth);
  const follows = (child) => child.frame?.kind === "user" && child.weights[column] * zoom >= least;
  for (let last = node; node.frame?.kind === "user" && (last = last.children.find(follows)); ) run.push(last);
  return run;
}

// A deep graph gives up its narrow towers. Runs that the reader has opened do not count for that.
function layOut(zoomed, column, span, scale) {
  const at = (minWidth, opened) => boxesOf(zoomed, column, span, scale, minWidth, opened);
  const isTall = (boxes) => boxes.at(-1)?.row >= data.layout.mostRows;
  const most = data.layout.folds ? (data.layout.deepMinWidth * span) / data.layout.span : 0;
  let { minWidth } = data.layout;
  while (minWidth < most && isTall(at(minWidth, new Set()))) minWidth *= 1.5;
  return at(minWidth, unfolded);
}

function boxesOf(zoomed, column, span, scale, minWidth, opened) {
  const zoom = span / scale;
  const boxes = [];
  const place = (node, parent, x, more) =>
    boxes.push({ node, parent, x, row: parent ? parent.row + 1 : 0, width: node.weights[column] * zoom, ...more });

  const callers = pathTo(zoomed).slice(0, -1).filter((node) => node.weights[column]);
  const between = fold(callers.slice(CALLERS_SHOWN[0], -CALLERS_SHOWN[1]), opened);
  if (between) callers.splice(CALLERS_SHOWN[0], between.run.length, between);
  for (const node of callers) place(node, boxes.at(-1), MARGIN, { caller: true, width: span });
  if (zoomed.weights[column]) place(zoomed, boxes.at(-1), MARGIN);

  for (const box of boxes) {
    if (box.caller) continue;
    if (box.next) {
      place(box.next, box, box.x);
      continue;
    }
    const run = data.layout.folds ? straightRun(box.node, column, zoom, minWidth) : [];
    const folded = fold(run.slice(0, -2), opened);
    if (folded) {
      place(folded, box, box.x, { next: run.at(-2) });
      continue;
    }
    let x = box.x;
    const members = [];
    for (const node of box.node.children) {
      const width = node.weights[column] * zoom;
      if (node.frame && width >= minWidth) {
        place(node, box, x);
        x += width;
      } else if (width) members.push(node);
    }
    if (members.length) place({ members, weights: sum(members, "weights"), children: [] }, box, x);
  }
  return boxes;
}

function paintOf({ frame, weights: [before, after] }) {
  if (!frame) return "thin";
  if (!differential) return frame.paint;
  const step = data.steps.filter((least) => least <= Math.abs(after - before)).length;
  const colour = step ? `${after > before ? "more" : "less"}${step}` : "same";
  return Boolean(before) === Boolean(after) ? colour : `${colour} only`;
}

function labelOf({ node, width }, column) {
  const columns = Math.max(Math.floor((width - 2 * inset) / character), 0);
  const label = columns ? fit(nameOf(node), columns) : "";
  const [before, after] = node.weights;
  // The baseline's panel repeats no change that the other one shows.
  if (!label || !node.frame || !differential || before === after || (!column && after)) return label;
  const both = `${nameOf(node)} ${amount(after - before, true)}`;
  return fit(both, columns) === both ? both : label;
}
