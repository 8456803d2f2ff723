"use strict";
const field = (id) => document.getElementById(id);
const nodes = [...document.querySelectorAll(".node")].map((element) => ({
  element,
  name: element.firstChild.textContent.toLowerCase(),
  most: Math.max(0, ...[...element.querySelectorAll("i")].map((zone) => Number(zone.textContent))),
  troubled: element.classList.length > 1,
}));
const groups = document.querySelectorAll(".switch, .domain");

function filter() {
  const name = field("name").value.trim().toLowerCase();
  const least = Number(field("least").value);
  const troubled = field("troubled").checked;
  let shown = 0;
  for (const node of nodes) {
    const matches = node.name.includes(name) && node.most >= least && (node.troubled || !troubled);
    node.element.hidden = !matches;
    shown += matches;
  }
  for (const group of groups) group.hidden = !group.querySelector(".node:not([hidden])");
  field("shown").value = shown < nodes.length ? `${shown} of ${nodes.length} nodes` : "";
}

field("filter").addEventListener("input", filter);
field("filter").addEventListener("submit", (event) => event.preventDefault());
field("filter").hidden = false;
