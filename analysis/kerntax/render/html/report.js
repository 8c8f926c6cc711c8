// Tabs. Choosing a mode in one place chooses it wherever it is offered.
(() => {
  "use strict";
  const groups = [...document.querySelectorAll(".tabs")];
  const buttonsOf = (group) => [...group.querySelector(":scope > [role=tablist]").children];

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

  function choose(group, button) {
    const before = button.getBoundingClientRect().top;
    const linked = groups.filter((other) => other.dataset.by === group.dataset.by);
    for (const other of linked) show(other, button.dataset.key);
    // Panels further up may have changed height, and the button must stay under the pointer.
    scrollBy(0, button.getBoundingClientRect().top - before);
  }

  for (const group of groups) {
    const buttons = buttonsOf(group);
    const first = buttons.find((button) => button.dataset.key === group.dataset.first);
    show(group, (first ?? buttons[0]).dataset.key);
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

  for (const link of document.querySelectorAll('a[href^="#workload-"]')) {
    link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
  }
  document.documentElement.classList.add("live");
})();
