// Tabs, and the address. Choosing a mode in one place chooses it wherever it is offered.
//
// The address holds the tabs of `mode` and `kind`, and the view of one workload's flame graphs,
// which `graphs` names. `at` is where a link led. With nothing else, it is a plain anchor.
(() => {
  "use strict";
  const VIEW = ["search", "only", "zoom"];
  const groups = [...document.querySelectorAll(".tabs")];
  const buttonsOf = (group) => [...group.querySelector(":scope > [role=tablist]").children];
  const parse = (hash) => new URLSearchParams(hash.includes("=") ? hash.slice(1) : hash[1] ? { at: hash.slice(1) } : {});
  let address = parse(location.hash);

  function remember(step) {
    const isAnchor = [...address.keys()].join() === "at";
    history[step]({ seen: true }, "", `#${isAnchor ? address.get("at") : address}`);
  }

  function show(group, key) {
    const buttons = buttonsOf(group);
    if (!buttons.some((button) => button.dataset.key === key)) return;
    const panels = group.querySelectorAll(":scope > [role=tabpanel]");
    buttons.forEach((button, number) => {
      const chosen = button.dataset.key === key;
      button.setAttribute("aria-selected", chosen);
      button.tabIndex = chosen ? 0 : -1;
      panels[number].hidden = !chosen;
    });
  }

  // All graphs of a workload have one view, so that a search and a zoom outlast the tabs.
  function showView(graphs, view, source) {
    for (const graph of graphs.querySelectorAll(".kf-live")) {
      if (graph !== source) graph.dispatchEvent(new CustomEvent("kerntax-show", { detail: view }));
    }
  }

  function showGraphs() {
    for (const graphs of groups.filter((group) => group.id)) {
      showView(graphs, graphs.id === address.get("graphs") ? address : new URLSearchParams());
    }
  }

  function choose(group, button) {
    const before = button.getBoundingClientRect().top;
    const linked = groups.filter((other) => other.dataset.by === group.dataset.by);
    for (const other of linked) show(other, button.dataset.key);
    address.set(group.dataset.by, button.dataset.key);
    showGraphs();
    // Panels further up may have changed height, and the button must stay under the pointer.
    scrollBy(0, button.getBoundingClientRect().top - before);
    remember("replaceState");
  }

  // The browser itself scrolls back to where it has been.
  function follow({ scroll }) {
    for (const group of groups) {
      const keys = [buttonsOf(group)[0].dataset.key, group.dataset.first, address.get(group.dataset.by)];
      for (const key of keys) show(group, key);
    }
    const [at, graphs] = ["at", "graphs"].map((key) => document.getElementById(address.get(key)));
    for (const folded of [at, graphs].map((one) => one?.closest("details"))) if (folded) folded.open = true;
    showGraphs();
    if (!scroll) return;
    (at ?? graphs)?.scrollIntoView();
    const sums = at ? [] : [...(graphs?.querySelectorAll(".kf-status") ?? [])];
    sums.find((sum) => sum.offsetParent)?.focus({ preventScroll: true });
  }

  for (const group of groups) {
    const buttons = buttonsOf(group);
    buttons.forEach((button, number) => {
      button.addEventListener("click", () => choose(group, button));
      button.addEventListener("keydown", (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (!step) return;
        const next = buttons.at((number + step) % buttons.length);
        choose(group, next);
        next.focus();
      });
    });
  }

  document.addEventListener("kerntax-view", ({ target, detail }) => {
    const graphs = target.closest(".tabs[id]");
    for (const key of ["at", ...VIEW]) address.delete(key);
    address.set("graphs", graphs.id);
    for (const [key, value] of detail.address) address.append(key, value);
    showView(graphs, address, target);
    remember(detail.step);
  });

  // A link to a heading keeps the rest of the address, and one to stacks has all of it.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const next = parse(link.hash);
    if (next.has("at")) address.set("at", next.get("at"));
    else address = next;
    remember(link.hash === location.hash ? "replaceState" : "pushState");
    follow({ scroll: true });
  });

  addEventListener("popstate", () => {
    address = parse(location.hash);
    follow({ scroll: !history.state });
  });
  document.documentElement.classList.add("live");
  follow({ scroll: !history.state });

  // The graphs were not yet drawn when a reload looked for its old place.
  addEventListener("load", () => setTimeout(() => {
    const graphs = address.has("at") ? null : document.getElementById(address.get("graphs"));
    const box = graphs?.getBoundingClientRect();
    if (box && (box.top > innerHeight / 2 || box.bottom < innerHeight / 2)) graphs.scrollIntoView();
  }));
})();
