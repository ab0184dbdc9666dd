// One group: its replicas, the command at which it halts, and its maintenance.

import { callJSON, groupPath } from "../data/api.js";
import { actionButton } from "../ui/actions.js";
import { chart, latency, throughput } from "../ui/charts.js";
import { html, patch } from "../ui/dom.js";
import { whole } from "../ui/format.js";
import { condition, role } from "../ui/matrix.js";
import { badge, card, empty, facts, heading, row, table, waiting } from "../ui/parts.js";
import { liveness, timeline } from "../ui/timeline.js";

const latestEvents = 20;

export function groupView({ cluster, events, load }, params) {
  const name = params.get("name") ?? "";
  const [head, state, live, latest] = [html.div(), html.div({ class: "stack", id: "replicas" }), html.span(), html.div()];
  const charts = [throughput, latency].map((definition) => chart(definition, load, 160));
  const payloads = new Map(); // by log index

  // The cluster's feed leaves payloads out, since each may be a megabyte.
  async function fetchPayload(index) {
    payloads.set(index, "…");
    try {
      const { halt } = (await callJSON(groupPath(name, "inspect"))).find((report) => report.halt?.index === index) ?? {};
      payloads.set(index, new TextDecoder().decode(Uint8Array.from(atob(halt?.data ?? ""), (byte) => byte.charCodeAt(0))));
    } catch (error) {
      payloads.set(index, `(${error.message})`);
    }
    update();
  }

  function haltCard([index, replicas]) {
    const { cause, position, op, key, failures } = replicas[0].halt;
    if (position >= 0 && !payloads.has(index)) fetchPayload(index);
    return card(`Halted on ${replicas.map(({ node }) => node).join(", ")}`, [], facts([
      ["Log index", index],
      ["Cause", html.pre(cause)],
      ["Failures", failures],
      ...(position < 0 ? [] : [["Operation", op], ["Key", key ?? "–"], ["Payload", html.pre(payloads.get(index))]]),
    ]));
  }

  function update() {
    const group = cluster.groups.find(({ group }) => group === name);
    patch(head, heading(name, group && [
      html.div({ class: "summary" }, condition(group), group.pinned && badge("info", "pinned")),
      ["transfer", "place", "snapshot", "skip", "recreate"].map((action) => actionButton(action, name)),
    ]));
    if (group) {
      const halted = Map.groupBy(group.replicas.filter(({ halt }) => halt), ({ halt }) => halt.index);
      patch(state, Array.from(halted, haltCard), replicasCard(group));
    } else {
      patch(state, cluster.time ? empty("There is no such group.") : waiting(cluster));
    }
    for (const one of charts) one.update(name);
    patch(live, liveness(events));
    patch(latest, timeline(events.list.filter((event) => event.group === name).slice(0, latestEvents)));
  }

  return {
    title: name,
    update,
    content: [head, html.div({ class: "stack" }, state, html.div({ class: "pair" }, charts.map(({ element }) => element)), card("Events", live, latest))],
  };
}

function replicasCard({ replicas }) {
  return card("Replicas", [], table("Replicas", ["Node", "Role", "Follows", "Term", "Applied", "Lag", "Error"], replicas.map((replica) => {
    const { node, silent, leader, term, applied, lag, error } = replica;
    const progress = silent ? ["–", "–", "–", "–"] : [leader || "–", whole(term), whole(applied), whole(lag)];
    return row(node, role(replica), ...progress, html.span({ class: "prose bad" }, error));
  })));
}
