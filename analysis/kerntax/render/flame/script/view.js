// Drawing, tooltips, keys and the pointer.
//
// The view is what an address holds: `search`, `only`, and a `zoom` for each frame from the root.
// A file keeps its own address. A page hears "kerntax-view" and answers with "kerntax-show".

const HINT = "Click or Enter zooms, arrows move, Esc resets";
const boxOf = new WeakMap();
let view = { search: "", only: false, zoom: [] };
let found, zoomed, isFiltered, drawnSpan;
let isTyping = false;

function drawBox(panel, box) {
  const { node, x, width } = box;
  const y = -(box.row + 1) * ROW;
  const element = add(panel.group, "g", { "data-paint": paintOf(node), "aria-label": nameOf(node) });
  element.classList.toggle("kf-caller", Boolean(box.caller));
  element.classList.toggle("kf-narrow", width < data.layout.narrow);
  add(element, "rect", { x, y, width, height: ROW - 1 });
  const label = labelOf(box, panel.column);
  if (label) add(element, "text", { x: x + inset, y: y + 12 }, label);
  boxOf.set(element, Object.assign(box, { element, panel }));
}

function drawPanel(panel, scale) {
  panel.boxes = layOut(zoomed, panel.column, drawnSpan, scale);
  panel.group.replaceChildren();
  for (const box of panel.boxes) drawBox(panel, box);
  const none = nodes[0].all[panel.column] ? "None of these stacks." : "No stacks were recorded.";
  if (!panel.boxes.length) add(panel.group, "text", { class: "kf-note", x: MARGIN, y: -5 }, none);
  panel.current = panel.boxes.findLast((box) => box.caller || box.node === zoomed);
  const height = panel.boxes.reduce((most, box) => Math.max(most, box.row + 1), 1) * ROW;
  panel.element.setAttribute("viewBox", `${MARGIN} ${-height} ${drawnSpan} ${height}`);
}

// Among other stacks, a frame that is partly selected has a strip as long as that part.
function markBox({ node, next, element, panel: { column }, x, row, width }) {
  const { selection, matches } = found;
  element.querySelector("path")?.remove();
  let hit = node.members?.some((one) => one.holdsMatch) ?? (node.run ?? [node]).some((one) => matches.has(one.frame));
  // A fold also stands for the narrow branches that leave it.
  if (next && !node.counted) hit ||= node.chosen[column] > next.chosen[column] * (1 + 1e-9);
  if (selection) hit = false;
  if (selection && !isFiltered) {
    const part = sum(node.members ?? [node], "chosen")[column] / node.weights[column];
    hit = part > 1 - 1e-6;
    if (part && !hit) add(element, "path", { d: `M${x} ${1.5 - (row + 1) * ROW}h${Math.max(part * width, 1)}` });
  }
  element.classList.toggle("kf-match", hit);
}

// Graphs are drawn once they show, since a report holds many that do not.
function draw({ force = false, span = panels[0].element.getBoundingClientRect().width } = {}) {
  if (!span) return;
  if (!nodes.length) {
    readNodes();
    for (const { name } of data.selections) add(names, "option", { value: name });
  }
  const searched = found?.query !== view.search;
  if (searched) found = choose(view.search);
  const before = { zoomed, isFiltered, drawnSpan };
  isFiltered = view.only && found.any;
  for (const node of nodes) node.weights = isFiltered ? node.chosen : node.all;
  zoomed = nodeAlong(view.zoom);
  drawnSpan = span;
  const moved = zoomed !== before.zoomed || isFiltered !== before.isFiltered || span !== before.drawnSpan;
  const whole = zoomed === nodes[0] && !isFiltered;
  if (force || moved || (searched && isFiltered)) {
    for (const panel of panels) drawPanel(panel, whole ? data.scale : Math.max(...zoomed.weights));
  } else if (!searched) return;
  for (const panel of panels) panel.boxes.forEach(markBox);
  subtitle.textContent = data.subtitle + (whole ? data.fullWidth : "");
  say(status, view.search ? wordsFor(found) : HINT);
  status.classList.toggle("kf-hint", !view.search);
  say(explanation, found.selection?.note ?? "");
  hideTooltip();
  if (alone) still.setAttribute("height", graph.offsetHeight);
}

function show(next) {
  view = next;
  if (input.value !== view.search) input.value = view.search;
  if (!view.search && document.activeElement === only) input.focus();
  [only.checked, only.disabled] = [view.only, !view.search];
  reset.setAttribute("aria-disabled", !view.search && !view.zoom.length);
  draw();
}

function showAddress(address) {
  isTyping = false;
  show({ search: address.get("search") ?? "", only: address.has("only"), zoom: address.getAll("zoom") });
}

// The graph's height changes, and what the reader was looking at must stay where it was.
function keepingInPlace(elementOf, action) {
  const top = () => (elementOf() ?? bar).getBoundingClientRect().top;
  const before = top();
  action();
  scrollBy(0, top() - before);
}

// All the keys of one search are one step of the browser's history.
function change(changes, { typed = false, anchor = () => undefined } = {}) {
  const next = { ...view, ...changes };
  if (JSON.stringify(next) === JSON.stringify(view)) return;
  keepingInPlace(anchor, () => show(next));
  if (!anchor()) bar.scrollIntoView({ block: "nearest" });
  const address = new URLSearchParams([
    ...(view.search ? [["search", view.search]] : []),
    ...(view.only ? [["only", 1]] : []),
    ...view.zoom.map((name) => ["zoom", name]),
  ]);
  const step = typed && isTyping ? "replaceState" : "pushState";
  isTyping = typed;
  if (alone) history[step](null, "", `#${address}`);
  else graph.dispatchEvent(new CustomEvent("kerntax-view", { bubbles: true, detail: { address, step } }));
}

const elementIn = (panel, node) => panel.boxes.find((box) => box.node === node)?.element;

function zoomTo(node, panel) {
  const shown = elementIn(panel, node) ? node : zoomed;
  change({ zoom: pathTo(node).slice(1).map(nameOf) }, { anchor: () => elementIn(panel, shown) });
}

// Thin frames open by zooming: into their caller, and from there into the largest of them.
function open({ node, parent, panel }) {
  if (node.run) {
    node.run.forEach((one) => unfolded.add(one));
    keepingInPlace(() => elementIn(panel, parent.node), () => draw({ force: true }));
    panel.current = panel.boxes.find((box) => box.node === node.run[0]) ?? panel.current;
  } else if (node.frame) {
    zoomTo(node, panel);
  } else {
    const weight = (one) => one.weights[panel.column];
    const [largest] = node.members.filter((one) => one.frame).sort((a, b) => weight(b) - weight(a));
    zoomTo(parent.node === zoomed && largest ? largest : parent.node, panel);
  }
}

const resetView = () => change({ search: "", only: false, zoom: [] });

// Tooltips.

function about(node) {
  if (node.run) return `From ${nameOf(node.run[0])} to ${nameOf(node.run.at(-1))}. Click to show them.`;
  if (!node.frame) return "Too thin to draw at this zoom";
  const { module, kind, mitigation } = node.frame;
  return [mitigation && `mitigation: ${mitigation}`, node.parent && kind, module !== kind && module].filter(Boolean).join(", ");
}

function describe({ node }) {
  const lines = [about(node), isFiltered && "Of the selected stacks:"];
  const callees = sum(node.children, "weights");
  node.weights.forEach((weight, column) => {
    const own = weight - callees[column];
    const self = node.frame && !node.run ? `; self ${amount(own > weight * 1e-9 ? own : 0)}` : "";
    const text = `${amount(weight)}${data.perRun ? " per run" : ""}, ${shareOf(weight, column)} of all${self}`;
    lines.push(differential ? `${data.modes[column]}: ${weight ? text : "absent"}` : text);
  });
  if (differential) {
    const [before, after] = node.weights;
    const ratio = before ? ` (${after < before ? "-" : "+"}${percent(Math.abs(after / before - 1))})` : "";
    lines.push(`change: ${amount(after - before, true)}${ratio}`);
  }
  return lines.filter(Boolean);
}

function showTooltip(box, x, y) {
  tooltip.replaceChildren();
  add(tooltip, "div", { class: "kf-name" }, nameOf(box.node));
  for (const line of describe(box)) add(tooltip, "div", {}, line);
  const within = graph.getBoundingClientRect();
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.max(Math.min(x + 12, within.right - width), within.left);
  const top = y - height - 14 > Math.max(within.top, 0) ? y - height - 14 : y + 20;
  tooltip.style.translate = `${left - within.left}px ${top - within.top}px`;
}

const hideTooltip = () => tooltip.replaceChildren();

// Keys and the pointer.

function select(box) {
  box.panel.group.querySelector(".kf-current")?.classList.remove("kf-current");
  box.panel.current = box;
  box.element.classList.add("kf-current");
  box.element.scrollIntoView({ block: "nearest" });
  scrollBy(0, Math.min(box.element.getBoundingClientRect().top - bar.getBoundingClientRect().bottom, 0));
  const { left, top } = box.element.getBoundingClientRect();
  showTooltip(box, left, top + 6);
}

function neighbour({ boxes, current }, key) {
  const row = boxes.filter((box) => box.row === current.row);
  return {
    ArrowUp: boxes.filter((box) => box.parent === current).sort((a, b) => b.width - a.width)[0],
    ArrowDown: current.parent,
    ArrowLeft: row[row.indexOf(current) - 1],
    ArrowRight: row[row.indexOf(current) + 1],
  }[key];
}

const plain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);
const boxAt = (event) => boxOf.get(event.target.closest("[data-paint]"));

for (const panel of panels) {
  const { group } = panel;
  group.setAttribute("tabindex", 0);
  group.setAttribute("role", "application");
  group.setAttribute("aria-label", `Frames of ${data.modes[panel.column]}`);
  group.addEventListener("click", (event) => boxAt(event) && open(boxAt(event)));
  group.addEventListener("pointermove", (event) => boxAt(event) && showTooltip(boxAt(event), event.clientX, event.clientY));
  group.addEventListener("pointerleave", hideTooltip);
  group.addEventListener("blur", hideTooltip);
  group.addEventListener("keyup", (event) => event.key === "Tab" && panel.current && select(panel.current));
  group.addEventListener("keydown", (event) => {
    if (!plain(event) || !panel.current) return;
    if (event.key === "Enter" || event.key === " ") open(panel.current);
    else if (event.key === "Backspace") zoomTo(zoomed.parent ?? zoomed, panel);
    else if (event.key.startsWith("Arrow")) panel.current = neighbour(panel, event.key) ?? panel.current;
    else return;
    event.preventDefault();
    select(panel.current);
  });
}

// Inside a page, keys belong to the graph that has the focus.
(alone ? document : graph).addEventListener("keydown", (event) => {
  if (event.key === "Escape") resetView();
  else if (event.key === "/" && plain(event) && event.target !== input) input.focus();
  else return;
  event.preventDefault();
});

input.addEventListener("input", () => change({ search: input.value }, { typed: true }));
input.addEventListener("blur", () => (isTyping = false));
only.addEventListener("change", () => change({ only: only.checked }));
reset.addEventListener("click", resetView);
graph.addEventListener("kerntax-show", (event) => showAddress(event.detail));
addEventListener("beforeprint", () => draw({ span: drawnSpan ?? data.layout.span }));

new ResizeObserver(() => requestAnimationFrame(() => draw())).observe(graph);
if (alone) {
  const follow = () => showAddress(new URLSearchParams(location.hash.slice(1)));
  addEventListener("hashchange", follow);
  follow();
} else {
  [only.disabled, status.textContent] = [true, HINT];
  reset.setAttribute("aria-disabled", true);
}
