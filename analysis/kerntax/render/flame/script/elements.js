// The live graph takes the still picture's place. It is HTML around an SVG for each panel, so
// that its words wrap and its frames are laid out for the width that there is.
// Names reach the page only through textContent, so they are never read as markup.

const XHTML = "http://www.w3.org/1999/xhtml";
const SVG = still.namespaceURI;
const alone = still === document.documentElement;

function add(parent, tag, attributes = {}, text = "") {
  const namespace = tag === "svg" || parent.namespaceURI === SVG ? SVG : XHTML;
  const element = parent.appendChild(document.createElementNS(namespace, tag));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// No line breaks between a figure and its unit.
function say(element, text) {
  element.replaceChildren();
  text.split(/([-+]?[\d.,]+ [num]?s\b)/).forEach((part, at) => part && add(element, "span", at % 2 ? { class: "kf-figure" } : {}, part));
}

const graph = document.createElementNS(XHTML, "div");
graph.className = "kerntax-flame kf-live";
graph.setAttribute("role", "group");
graph.setAttribute("aria-label", data.title);
add(graph, "div", { class: "kf-title" }, data.title);
const subtitle = add(graph, "div", { class: "kf-subtitle" }, data.subtitle);

const bar = add(graph, "div", { class: "kf-bar" });
const list = `kf-names-${document.querySelectorAll(".kf-live").length}`;
const placeholder = `Search ${data.selections.length ? "a cause, " : ""}text or regex ( / )`;
const input = add(bar, "input", { type: "search", list, placeholder, "aria-label": "Search frames", spellcheck: false });
const names = add(bar, "datalist", { id: list });
const onlyLabel = add(bar, "label");
const only = add(onlyLabel, "input", { type: "checkbox" });
onlyLabel.append("Only these");
// A button that is disabled loses the focus, so this one only says that it is.
const reset = add(bar, "button", { type: "button" }, "Reset");
const status = add(bar, "div", { class: "kf-status", role: "status", tabindex: -1 });
const explanation = add(graph, "div", { class: "kf-explanation" });

const legend = add(graph, "div", { class: "kf-legend" });
for (const [paint, text] of data.legend) {
  const key = add(legend, "span");
  add(add(key, "svg", { width: 12, height: 12, "data-paint": paint }), "rect", { width: 12, height: 12 });
  key.append(text);
}

const panels = data.panels.map(([column, heading]) => {
  const element = add(graph, "svg", { class: "kf-panel" });
  if (heading) add(graph, "div", { class: "kf-heading" }, heading);
  return { element, group: add(element, "g", { class: "kf-frames" }), column, boxes: [] };
});
for (const [style, text] of data.notes) add(graph, "div", { class: `kf-${style}` }, text);
const tooltip = add(graph, "div", { class: "kf-tooltip", "aria-live": "polite" });

for (const part of still.querySelectorAll(":scope > :is(rect, text, g)")) part.remove();
if (alone) {
  still.removeAttribute("viewBox");
  still.setAttribute("width", "100%");
  add(still, "foreignObject", { width: "100%", height: "100%" }).append(graph);
} else {
  still.before(graph);
  still.classList.remove("kerntax-flame");
  still.style.display = "none";
}
