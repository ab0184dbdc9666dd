// The first page: groups by nodes, beside this node's load and latest events.

import { clusterButtons } from "../ui/actions.js";
import { chart, latency, throughput } from "../ui/charts.js";
import { html, patch } from "../ui/dom.js";
import { plural, whole } from "../ui/format.js";
import { matrix } from "../ui/matrix.js";
import { badge, card, empty, heading, waiting } from "../ui/parts.js";
import { liveness, timeline } from "../ui/timeline.js";

const pageSize = 50;
const latestEvents = 7;

export function clusterView({ cluster, events, load }) {
  const [summary, grid, live, latest] = [html.div({ class: "summary" }), html.div({ id: "matrix" }), html.span(), html.div({ class: "brief" })];
  const charts = [throughput, latency].map((definition) => chart(definition, load, 140));
  const filter = html.input({ type: "search", placeholder: "Filter by name or state", "aria-label": "Filter groups", input: () => turnTo(0) });
  const previous = html.button({ type: "button", click: () => turnTo(page - 1) }, "Previous");
  const next = html.button({ type: "button", click: () => turnTo(page + 1) }, "Next");
  const range = html.span({ class: "muted" });
  const pager = html.div({ class: "pager" }, range, previous, next);
  let page = 0;

  function turnTo(wanted) {
    page = wanted;
    update();
  }

  function update() {
    const text = filter.value.trim().toLowerCase();
    const found = cluster.groups.filter(({ group, condition }) => `${group} ${condition.name}`.toLowerCase().includes(text));
    const lastPage = Math.max(0, Math.ceil(found.length / pageSize) - 1);
    page = Math.min(page, lastPage);
    const shown = found.slice(page * pageSize, (page + 1) * pageSize);

    patch(summary, cluster.time && summarize(cluster));
    if (!cluster.time) patch(grid, waiting(cluster));
    else patch(grid, shown.length > 0 ? matrix(cluster.nodes, shown) : empty("No group matches."));
    patch(range, `${whole(page * pageSize + 1)}–${whole(page * pageSize + shown.length)} of ${whole(found.length)}`);
    [pager.hidden, previous.disabled, next.disabled] = [lastPage === 0, page === 0, page === lastPage];

    for (const one of charts) one.update();
    patch(live, liveness(events));
    patch(latest, timeline(events.list.slice(0, latestEvents)));
  }

  return {
    title: "Cluster",
    update,
    content: [
      heading("Cluster", summary, clusterButtons()),
      html.div({ class: "columns" },
        card("Groups", filter, grid, pager),
        html.div({ class: "stack" }, charts.map(({ element }) => element), card("Latest events", live, latest))),
    ],
  };
}

function summarize({ nodes, groups }) {
  const reachable = nodes.filter((node) => node.reachable).length;
  return [
    badge(reachable === nodes.length ? "good" : "bad", `${reachable} of ${plural(nodes.length, "node")} reachable`),
    Array.from(Map.groupBy(groups, ({ condition }) => condition), ([{ name, tone }, same]) => badge(tone, `${plural(same.length, "group")} ${name}`)),
  ];
}
