// RaftEvents as a list of sentences.

import { html } from "./dom.js";
import { day, instant, whole } from "./format.js";
import { badge, empty, groupLink } from "./parts.js";

export const kinds = new Map([
  ["leader_start", (e) => ["good", `${e.node} leads, in term ${e.term}`]],
  ["leader_stop", (e) => ["warn", `${e.node} stopped leading, after term ${e.term}`]],
  ["follow_start", (e) => (e.leader ? ["info", `${e.node} follows ${e.leader}, in term ${e.term}`] : ["warn", `${e.node} has lost its leader`])],
  ["members_changed", (e) => ["plain", `the members are ${e.members.join(", ")}`]],
  ["snapshot_saved", (e) => ["plain", `${e.node} saved a snapshot at ${whole(e.index)}`]],
  ["snapshot_loaded", (e) => ["plain", `${e.node} loaded a snapshot at ${whole(e.index)}`]],
  ["error", (e) => ["bad", e.error]],
  ["restarted", (e) => ["info", `${e.node} runs its replica again`]],
]);

export const liveness = ({ live }) => (live ? badge("good", "live") : badge("warn", "reconnecting"));

export function timeline(events) {
  if (events.length === 0) return empty("No events.");
  const today = day(Date.now());
  return html.ol({ class: "timeline" }, events.map((event) => {
    const [tone, sentence] = kinds.get(event.kind)?.(event) ?? ["plain", event.error];
    return html.li({ class: tone, "data-key": event.line },
      html.time({ datetime: new Date(event.time).toISOString() }, day(event.time) !== today && `${day(event.time)} `, instant(event.time)),
      groupLink(event.group),
      html.code({ class: "kind" }, event.kind),
      html.span({ class: "sentence" }, sentence));
  }));
}
