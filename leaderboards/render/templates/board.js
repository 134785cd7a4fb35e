function sortBy(heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (heading.classList.contains("text")) return direction * a.textContent.localeCompare(b.textContent);
    // Blank cells go last in either direction.
    const [blankA, blankB] = [a, b].map((cell) => cell.dataset.value === undefined);
    return blankA || blankB ? blankA - blankB : direction * (a.dataset.value - b.dataset.value);
  });
  body.append(...rows);
}

function showView(form) {
  const { structure, region } = form.elements;
  for (const view of form.parentElement.querySelectorAll(".view")) {
    view.hidden = view.dataset.structure !== structure.value || view.dataset.region !== region.value;
  }
}

for (const heading of document.querySelectorAll("th")) heading.addEventListener("click", () => sortBy(heading));
for (const form of document.querySelectorAll("form.views")) {
  form.addEventListener("change", () => showView(form));
  // A reload can restore the menus' choices without a change event.
  addEventListener("pageshow", () => showView(form));
}
