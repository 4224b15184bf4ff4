"use strict";
const table = document.getElementById("nodes");
const rows = [...table.tBodies[0].rows].map((element) => ({ element, text: element.textContent.toLowerCase() }));
const filter = document.getElementById("filter");
const troubled = document.getElementById("troubled");
const collator = new Intl.Collator("en", { numeric: true });

function show() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const { element, text } of rows) {
    element.hidden = !words.every((word) => text.includes(word)) || (troubled.checked && !element.className);
    count += !element.hidden;
  }
  document.getElementById("count").textContent = `${count} of ${rows.length}`;
}

function sort(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = rows.map(({ element }) => [element.cells[header.cellIndex].textContent.trim(), element]);
  keyed.sort((one, other) => sign * collator.compare(one[0], other[0]));
  table.tBodies[0].replaceChildren(...keyed.map((pair) => pair[1]));
}

filter.addEventListener("input", show);
troubled.addEventListener("input", show);
for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sort(header));
show();
