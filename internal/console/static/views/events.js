// The timeline of this node's RaftEvents.

import { keptEvents } from "../data/events.js";
import { html, patch } from "../ui/dom.js";
import { plural, whole } from "../ui/format.js";
import { checkbox, heading } from "../ui/parts.js";
import { kinds, liveness, timeline } from "../ui/timeline.js";

const shownEvents = 200;

export function eventsView({ events }) {
  const [live, list, note] = [html.div({ class: "summary" }), html.div({ id: "events" }), html.p({ class: "pager muted" })];
  const group = html.input({ type: "search", placeholder: "Filter by group", "aria-label": "Filter by group", input: update });
  const kind = html.select({ "aria-label": "Kind", change: update }, html.option({ value: "" }, "All kinds"), [...kinds.keys()].map((name) => html.option(name)));
  const pause = html.input({ type: "checkbox", change: update });
  let held = [];

  function update() {
    if (!pause.checked) held = [...events.list];
    const text = group.value.trim().toLowerCase();
    const found = held.filter((event) => event.group.toLowerCase().includes(text) && (!kind.value || event.kind === kind.value));
    const shown = found.slice(0, shownEvents);
    patch(live, liveness(events));
    patch(list, timeline(shown));
    patch(note, `The newest ${shown.length} of ${plural(found.length, "event")}. The page keeps ${whole(keptEvents)}.`);
  }

  return {
    title: "Events",
    update,
    content: [heading("Events", live, group, kind, checkbox("Pause", pause)), html.section({ class: "card" }, list, note)],
  };
}
