// What is plotted of a node's load.

import { idle } from "../data/load.js";
import { html, patch } from "./dom.js";
import { badge, card } from "./parts.js";
import { plot } from "./plot.js";

const line = (name, tone, read, dashed = false) => ({ name, tone, dashed, value: ({ measure }) => measure && read(measure) });

const milliseconds = (seconds) => seconds && 1000 * seconds;

const quantiles = (kind, tone) => [
  line(`${kind} p50`, tone, (measure) => milliseconds(measure[kind].p50)),
  line(`${kind} p99`, tone, (measure) => milliseconds(measure[kind].p99), true),
];

export const throughput = {
  title: "Throughput", scope: "calls through this node", unit: "calls/s",
  series: [line("writes", "first", (m) => m.write.rate), line("reads", "second", (m) => m.read.rate), line("failed", "bad", (m) => m.failed)],
};
export const latency = {
  title: "Latency", scope: "calls through this node", unit: "ms",
  series: [...quantiles("write", "first"), ...quantiles("read", "second")],
};
export const applied = {
  title: "Commands applied", scope: "by this node's replicas", unit: "commands/s",
  series: [line("applied", "first", (m) => m.applied)],
};
export const fsync = { title: "Log fsync", scope: "one log for all groups", unit: "ms", series: quantiles("fsync", "first") };

// chart returns a card whose update draws one group's load or, with no group, the node's.
export function chart(definition, load, height) {
  const { element, draw } = plot({ ...definition, height });
  const note = html.span({ class: "muted" });
  return {
    element: card(definition.title, note, element),
    update(group) {
      patch(note, load.error ? html.span({ title: load.error.message }, badge("warn", "not updating")) : definition.scope);
      draw(load.points.map(({ time, all, groups }) => ({ time, measure: group && groups ? groups.get(group) ?? idle : all })));
    },
  };
}
