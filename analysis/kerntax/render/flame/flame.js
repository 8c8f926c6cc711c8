// Zoom, search, tooltips and keys for the one picture that holds this script.
// Names reach the page only through textContent, so they are never read as markup.
(() => {
  "use strict";
  const svg = document.currentScript.closest("svg");
  const data = JSON.parse(svg.querySelector("metadata").textContent);
  const { width: WIDTH, margin: MARGIN, row: ROW, character, inset, minWidth } = data.layout;
  const XHTML = "http://www.w3.org/1999/xhtml";
  const HINT = "Click or Enter zooms, arrows move, Esc resets";
  const differential = data.modes.length > 1;
  const stillHeight = svg.viewBox.baseVal.height;

  function add(parent, tag, attributes = {}, text = "", namespace = svg.namespaceURI) {
    const element = parent.appendChild(document.createElementNS(namespace, tag));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    element.textContent = text;
    return element;
  }

  // Wording, as in reports/flame_captions.py.

  const figure = (value, digits) =>
    value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

  function amount(weight, signed = false) {
    const size = Math.abs(weight);
    const sign = weight < 0 ? "-" : signed ? "+" : "";
    if (data.unit !== "ns") {
      const digits = size >= 10 || Number.isInteger(size) ? 0 : 1;
      const unit = size === 1 ? data.unit.replace(/^(sample|count)s$/, "$1") : data.unit;
      return `${sign}${size < 1 ? Number(size.toPrecision(2)) : figure(size, digits)} ${unit}`;
    }
    const units = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
    const [scale, unit] = units.find(([least]) => size >= least * 0.9995) ?? [1, "ns"];
    const value = size / scale;
    const digits = value >= 99.95 || unit === "ns" ? 0 : value >= 9.995 ? 1 : 2;
    return `${sign}${figure(value, digits)} ${unit}`;
  }

  function percent(share) {
    if (share > 0 && share < 0.00005) return "<0.01%";
    return `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;
  }

  function fit(text, columns) {
    const chars = [...text];
    const wide = chars.slice(0, columns).filter((char) => char >= "\u2e80").length;
    columns = Math.max(columns - wide, columns >> 1);
    if (chars.length <= columns) return text;
    return columns >= 3 ? `${chars.slice(0, columns - 1).join("")}\u2026` : "";
  }

  // The tree. A node without a frame stands for callees that were too light to keep.

  const frames = data.frames.map(([name, module, kind, mitigation]) => ({ name, module, kind, mitigation }));
  const nodes = [];
  for (let at = 0, path = [], size = 3 + data.modes.length; at < data.nodes.length; at += size) {
    const [depth, frame, colour, ...weights] = data.nodes.slice(at, at + size);
    const parent = path[depth - 1];
    path[depth] = { frame: frames[frame], colour: data.colours[colour], weights, depth, parent, children: [] };
    parent?.children.push(path[depth]);
    nodes.push(path[depth]);
  }
  const root = nodes[0];
  const nameOf = (node) => node.frame?.name ?? data.thin;
  const shareOf = (weight, column) => percent(weight / (root.weights[column] || 1));
  const sum = (list) => root.weights.map((_, column) => list.reduce((total, node) => total + node.weights[column], 0));

  // Drawing, as in layout.py.

  const panels = [...svg.querySelectorAll(".kf-panel")].map((element) => ({
    element,
    group: element.querySelector(".kf-frames"),
    column: Number(element.dataset.column),
    boxes: [],
  }));
  const boxOf = new WeakMap();
  let zoomed = root;

  function layOut(column) {
    const span = WIDTH - 2 * MARGIN;
    const zoom = span / (zoomed === root ? data.scale : Math.max(...zoomed.weights));
    const boxes = [];
    let parent;
    const path = [];
    for (let node = zoomed; node; node = node.parent) path.unshift(node);
    for (const node of path.filter((step) => step.weights[column])) {
      const caller = node !== zoomed;
      parent = { node, parent, caller, x: MARGIN, width: caller ? span : node.weights[column] * zoom };
      boxes.push(parent);
    }
    for (const box of boxes) {
      if (box.caller) continue;
      let x = box.x;
      const members = [];
      for (const node of box.node.children) {
        const width = node.weights[column] * zoom;
        if (node.frame && width >= minWidth) {
          boxes.push({ node, parent: box, x, width });
          x += width;
        } else if (width) members.push(node);
      }
      if (members.length) {
        const node = { members, weights: sum(members), colour: "thin", depth: box.node.depth + 1, children: [] };
        boxes.push({ node, parent: box, x, width: node.weights[column] * zoom });
      }
    }
    return boxes;
  }

  function drawBox(panel, box) {
    const { node, x, width } = box;
    const y = -(node.depth + 1) * ROW;
    const element = add(panel.group, "g", { "data-paint": node.colour, "aria-label": nameOf(node) });
    element.classList.toggle("kf-caller", Boolean(box.caller));
    element.classList.toggle("kf-narrow", width < data.layout.narrow);
    add(element, "rect", { x, y, width, height: ROW - 1 });
    const columns = Math.max(Math.floor((width - 2 * inset) / character), 0);
    let label = columns ? fit(nameOf(node), columns) : "";
    const news = differential && node.weights[0] !== node.weights[1] && (panel.column || !node.weights[1]);
    if (label && news && node.frame) {
      const both = `${nameOf(node)} ${amount(node.weights[1] - node.weights[0], true)}`;
      if (fit(both, columns) === both) label = both;
    }
    if (label) add(element, "text", { x: x + inset, y: y + 12 }, label);
    boxOf.set(element, Object.assign(box, { element, panel }));
  }

  function draw() {
    let growth = 0;
    const move = (element) => element.setAttribute("transform", `translate(0 ${Number(element.dataset.y) + growth})`);
    for (const panel of panels) {
      panel.boxes = layOut(panel.column);
      if (panel.boxes.length) panel.group.replaceChildren();
      for (const box of panel.boxes) drawBox(panel, box);
      panel.current = panel.boxes.findLast((box) => box.caller || box.node === zoomed);
      const rows = panel.boxes.reduce((most, box) => Math.max(most, box.node.depth + 1), 0);
      growth += Math.max(rows - panel.element.dataset.rows, 0) * ROW;
      move(panel.element);
    }
    move(svg.querySelector(".kf-notes"));
    svg.setAttribute("viewBox", `0 0 ${WIDTH} ${stillHeight + growth}`);
    svg.setAttribute("height", stillHeight + growth);
    hideTooltip();
    search();
  }

  function zoomTo(node) {
    zoomed = node;
    draw();
  }

  // Thin frames open by zooming: into their caller, and from there into the largest of them.
  function open(box) {
    if (box.node.frame) return zoomTo(box.node);
    const weight = (node) => node.weights[box.panel.column];
    const [largest] = box.node.members.filter((node) => node.frame).sort((a, b) => weight(b) - weight(a));
    return zoomTo(box.parent.node === zoomed && largest ? largest : box.parent.node);
  }

  // Search. A stack counts once, however many of its frames match.

  function matcher(query) {
    const fold = query === query.toLowerCase();
    let pattern = null;
    try {
      pattern = new RegExp(query, fold ? "i" : "");
    } catch {
      // "operator(" is no regular expression, but it is still worth looking for.
    }
    // "[syscall exit]" is a name; as a regular expression it would match nearly everything.
    if (/^\[[^\]]*\]$/.test(query)) pattern = null;
    return ({ name, mitigation }) =>
      (fold ? name.toLowerCase() : name).includes(query) || mitigation === query || Boolean(pattern?.test(name));
  }

  function search() {
    const query = input.value;
    const matches = new Set(query ? frames.slice(1).filter(matcher(query)) : []);
    const outermost = [];
    const unseen = [];
    for (const node of nodes) {
      node.holdsMatch = matches.has(node.frame);
      node.counted = node.holdsMatch || Boolean(node.parent?.counted);
      if (node.holdsMatch && !node.parent.counted) outermost.push(node);
      if (!node.frame && !node.counted) unseen.push(node);
    }
    for (const node of nodes.toReversed()) if (node.holdsMatch && node.parent) node.parent.holdsMatch = true;
    for (const { node, element } of panels.flatMap((panel) => panel.boxes)) {
      const hit = node.members?.some((member) => member.holdsMatch) ?? matches.has(node.frame);
      element.classList.toggle("kf-match", hit);
    }
    const weights = sum(outermost);
    const parts = weights.map((weight, column) => `${amount(weight)} (${shareOf(weight, column)})`);
    const change = differential ? `, ${amount(weights[1] - weights[0], true)}` : "";
    const found = `Matched ${unseen.length ? "at least " : ""}${parts.join(" \u2192 ")}${change}`;
    const none = unseen.length ? "No match among the frames kept" : "No match";
    status.textContent = !query ? HINT : outermost.length ? found : none;
    status.classList.toggle("kf-hint", !query);
    reset.disabled = !query && zoomed === root;
  }

  // Tooltips.

  function describe({ node }) {
    const { module, kind, mitigation } = node.frame ?? {};
    const about = [mitigation && `mitigation: ${mitigation}`, node !== root && kind, module !== kind && module];
    const lines = [node.frame ? about.filter(Boolean).join(", ") : "Too thin to draw at this zoom"];
    const callees = sum(node.children);
    node.weights.forEach((weight, column) => {
      const own = weight - callees[column];
      const self = node.frame ? `; self ${amount(own > weight * 1e-9 ? own : 0)}` : "";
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

  function showTooltip(box, point) {
    tooltip.replaceChildren();
    const card = add(tooltip, "rect");
    const nameLines = nameOf(box.node).match(/.{1,100}/gu) ?? [];
    [...nameLines, ...describe(box)].forEach((line, at) =>
      add(tooltip, "text", { x: 10, y: 19 + 17 * at, class: at < nameLines.length ? "kf-name" : "" }, line));
    const text = tooltip.getBBox();
    const [width, height] = [text.x + text.width + 10, text.y + text.height + 8];
    card.setAttribute("width", width);
    card.setAttribute("height", height);
    const { x, y } = point.matrixTransform(svg.getScreenCTM().inverse());
    const left = Math.max(Math.min(x + 12, WIDTH - width - 4), 4);
    const below = Math.max(Math.min(y + 20, svg.viewBox.baseVal.height - height - 1), 1);
    const top = y - height - 14 > 0 ? y - height - 14 : below;
    tooltip.setAttribute("transform", `translate(${left} ${top})`);
  }

  const hideTooltip = () => tooltip.replaceChildren();

  // Keys and the pointer.

  function select(box) {
    box.panel.group.querySelector(".kf-current")?.classList.remove("kf-current");
    box.panel.current = box;
    box.element.classList.add("kf-current");
    box.element.scrollIntoView({ block: "nearest" });
    const { left, top } = box.element.getBoundingClientRect();
    showTooltip(box, new DOMPoint(left, top + 6));
  }

  function neighbour({ boxes, current }, key) {
    const row = boxes.filter((box) => box.node.depth === current.node.depth);
    return {
      ArrowUp: boxes.filter((box) => box.parent === current).sort((a, b) => b.width - a.width)[0],
      ArrowDown: current.parent,
      ArrowLeft: row[row.indexOf(current) - 1],
      ArrowRight: row[row.indexOf(current) + 1],
    }[key];
  }

  function resetView() {
    input.value = "";
    zoomTo(root);
  }

  const plain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);
  const boxAt = (event) => boxOf.get(event.target.closest("[data-paint]"));

  for (const panel of panels.filter(({ column }) => root.weights[column])) {
    const { group } = panel;
    group.setAttribute("tabindex", 0);
    group.setAttribute("role", "application");
    group.setAttribute("aria-label", `Frames of ${data.modes[panel.column]}`);
    group.addEventListener("click", (event) => boxAt(event) && open(boxAt(event)));
    group.addEventListener("pointermove", (event) =>
      boxAt(event) && showTooltip(boxAt(event), new DOMPoint(event.clientX, event.clientY)));
    group.addEventListener("pointerleave", hideTooltip);
    group.addEventListener("blur", hideTooltip);
    group.addEventListener("keyup", (event) => event.key === "Tab" && select(panel.current));
    group.addEventListener("keydown", (event) => {
      if (!plain(event)) return;
      if (event.key === "Enter" || event.key === " ") open(panel.current);
      else if (event.key === "Backspace") zoomTo(zoomed.parent ?? root);
      else if (event.key.startsWith("Arrow")) panel.current = neighbour(panel, event.key) ?? panel.current;
      else return;
      event.preventDefault();
      select(panel.current);
    });
  }

  // Inside a page, keys belong to the picture that has the focus.
  (svg === document.documentElement ? document : svg).addEventListener("keydown", (event) => {
    if (event.key === "Escape") resetView();
    else if (event.key === "/" && plain(event) && event.target !== input) input.focus();
    else return;
    event.preventDefault();
  });

  // The controls are made here, so that a still picture shows none that would not work.

  const holder = document.createElementNS(svg.namespaceURI, "foreignObject");
  svg.insertBefore(holder, panels[0].element);
  Object.entries({ x: WIDTH - MARGIN - 317, y: 6, width: 320, height: 32 }).forEach((pair) => holder.setAttribute(...pair));
  const controls = add(holder, "div", { class: "kf-controls" }, "", XHTML);
  const field = { type: "search", placeholder: "Search text or regex ( / )", "aria-label": "Search frames", spellcheck: false };
  const input = add(controls, "input", field, "", XHTML);
  const reset = add(controls, "button", { type: "button" }, "Reset", XHTML);
  const status = add(svg, "text", { class: "kf-status", x: WIDTH - MARGIN, y: 53, role: "status" });
  const tooltip = add(svg, "g", { class: "kf-tooltip", "aria-live": "polite" });
  input.addEventListener("input", search);
  reset.addEventListener("click", resetView);
  svg.classList.add("kf-live");
  draw();
})();
