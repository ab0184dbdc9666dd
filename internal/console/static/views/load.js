// Plots of this node's load, for all groups or for one.

import { naturally } from "../data/cluster.js";
import { applied, chart, fsync, latency, throughput } from "../ui/charts.js";
import { html, patch } from "../ui/dom.js";
import { heading } from "../ui/parts.js";

const height = 240;

export function loadView({ cluster, load }) {
  const ofGroups = [throughput, latency, applied].map((definition) => chart(definition, load, height));
  const ofLog = chart(fsync, load, height);
  const chosen = html.select({ "aria-label": "Group", change: update });

  function update() {
    const names = cluster.groups.map((one) => one.group).sort(naturally);
    patch(chosen, html.option({ value: "" }, "All groups"), names.map((name) => html.option({ "data-key": name }, name)));
    for (const one of ofGroups) one.update(chosen.value);
    ofLog.update();
  }

  return {
    title: "Load",
    update,
    content: [heading("Load", chosen), html.div({ class: "pair" }, [...ofGroups, ofLog].map(({ element }) => element))],
  };
}
