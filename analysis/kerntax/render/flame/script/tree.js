// The call tree, and what a search finds in it. A stack counts once, however many frames match.
//
// A node without a frame stands for callees that were too light to keep. Each node has `all` its
// weights, those `chosen` by the search, and as `weights` whichever of the two are drawn.

const differential = data.modes.length > 1;
const zeros = () => data.modes.map(() => 0);
const frames = data.frames.map(([name, module, kind, mitigation, paint]) => ({ name, module, kind, mitigation, paint }));
const nodes = [];

// The list is described in svg.py.
function readNodes() {
  for (let at = 0, path = []; at < data.nodes.length; ) {
    let depth, frame, all;
    if (data.nodes[at] < 0) {
      [depth, frame, all] = [nodes.at(-1).depth + 1, -data.nodes[at++], nodes.at(-1).all];
    } else {
      [depth, frame, ...all] = data.nodes.slice(at, (at += 2 + data.modes.length));
    }
    const parent = path[depth - 1];
    path[depth] = { frame: frames[frame], all, weights: all, depth, parent, children: [] };
    parent?.children.push(path[depth]);
    nodes.push(path[depth]);
  }
}

const nameOf = (node) => node.frame?.name ?? data.thin;
const shareOf = (weight, column) => percent(weight / (nodes[0].all[column] || 1));
const sum = (list, key) => data.modes.map((_, column) => list.reduce((total, node) => total + node[key][column], 0));

function pathTo(node) {
  const path = [];
  for (; node; node = node.parent) path.push(node);
  return path.reverse();
}

// As far along the names as this graph goes, since they may come from another mode's.
function nodeAlong(names) {
  let node = nodes[0];
  for (const name of names) {
    const next = node.children.find((child) => child.frame?.name === name && child.weights.some(Boolean));
    if (!next) break;
    node = next;
  }
  return node;
}

// A table may add a cause's mitigations to its name, as in "switch: mm (ibpb)".
function selectionNamed(query) {
  const spellings = [query.trim(), query.trim().replace(/ \([\w, -]+\)$/, "")];
  const named = (same) => data.selections.find(({ name }) => spellings.some((one) => same(one, name.trim())));
  return named((a, b) => a === b) ?? named((a, b) => a.toLowerCase() === b.toLowerCase());
}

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

// A selection's sum is exact, since the nodes without a frame have their part of it. Text may
// also match frames that were not kept, and the sum is then `partial`.
function choose(query) {
  const selection = query ? selectionNamed(query) : undefined;
  const matches = new Set(query && !selection ? frames.slice(1).filter(matcher(query)) : []);
  for (const node of nodes) {
    node.holdsMatch = matches.has(node.frame);
    node.counted = node.holdsMatch || Boolean(node.parent?.counted);
    node.chosen = node.counted ? node.all : zeros();
  }
  for (const ends of (selection?.parts ?? []).map((part) => data.parts[part])) {
    for (let at = 0; at < ends.length; at += 1 + data.modes.length) {
      data.modes.forEach((_, column) => (nodes[ends[at]].chosen[column] += ends[at + 1 + column]));
    }
  }
  for (const { parent, chosen, holdsMatch } of nodes.slice(1).reverse()) {
    parent.holdsMatch ||= holdsMatch;
    if (!parent.counted) chosen.forEach((weight, column) => (parent.chosen[column] += weight));
  }
  const partial = !selection && nodes.some((node) => !node.frame && !node.counted);
  return { query, selection, matches, partial, any: nodes[0].chosen.some(Boolean) };
}

function wordsFor({ selection, partial, any }) {
  if (!any && selection) return "No stacks to select";
  if (!any) return partial ? "No match among the frames kept" : "No match";
  const weights = nodes[0].chosen;
  const parts = weights.map((weight, column) => `${amount(weight)} (${shareOf(weight, column)})`);
  const change = differential ? `, ${amount(weights[1] - weights[0], true)}` : "";
  return `${selection ? "Selected" : partial ? "Matched at least" : "Matched"} ${parts.join(" \u2192 ")}${change}`;
}
