// An entity's state, and its history a page at a time.

import { callExact, groupPath } from "../data/api.js";
import { html, patch } from "../ui/dom.js";
import { day, instant } from "../ui/format.js";
import { address, badge, card, checkbox, empty, facts, failure, field, heading, row, table } from "../ui/parts.js";

const pageSize = 50;

// Turning a page builds the view anew, and the focus goes back to the link that did it.
let lastTurn;

const number = (exact) => Number(JSON.stringify(exact));

export function entitiesView({ cluster }, params) {
  const types = html.datalist({ id: "types" });
  const results = html.div({ class: "stack", id: "entity" });
  const input = (name, more) => html.input({ name, value: params.get(name), required: true, autocomplete: "off", spellcheck: "false", ...more });
  const form = html.form({ class: "card search", submit },
    field("Type", input("type", { list: "types" })),
    field("Id", input("id")),
    html.button({ class: "primary" }, "Show"),
    checkbox("Stale read, which needs no leader", html.input({ type: "checkbox", name: "stale", checked: params.has("stale") })),
    types);

  function submit(event) {
    event.preventDefault();
    const wanted = address("entities", new FormData(form));
    if (location.hash === wanted) showEntity(results, params);
    else location.hash = wanted;
  }

  if (params.get("type") && params.get("id")) showEntity(results, params);
  return {
    title: "Entities",
    content: [heading("Entities"), html.div({ class: "stack" }, form, results)],
    // A type's shards are the groups TYPE-0, TYPE-1 and so on.
    update: () => patch(types, cluster.groups.filter(({ group }) => group.endsWith("-0")).map(({ group }) => html.option(group.slice(0, -2)))),
  };
}

async function showEntity(results, params) {
  const query = { entity: params.get("id"), consistency: params.has("stale") ? "stale" : "linearizable" };
  const read = (op, body) => callExact(groupPath(params.get("type"), `read/${op}`), { query, body });
  const after = Number(params.get("after"));
  patch(results, empty("Reading…"));

  // A state may be too long to replay while its history can still be read.
  const [state, history] = await Promise.allSettled([read("_state", {}), read("_history", { after, limit: pageSize })]);
  if (history.reason) {
    patch(results, failure(history.reason));
    return;
  }
  patch(results,
    card("State", [], state.reason ? failure(state.reason) : facts([
      ["Id", query.entity],
      ["Version", number(state.value.version)],
      ["State", html.pre(JSON.stringify(state.value.state, null, 2))],
    ])),
    historyCard(history.value, after, state.value && number(state.value.version), params));
  if (lastTurn) results.querySelector(`[data-turn="${lastTurn}"]`).focus();
  lastTurn = undefined;
}

function historyCard({ records, more }, after, version, params) {
  const last = records.length > 0 ? number(records.at(-1).version) : after;
  const turn = (label, possible, to) => html.a({
    class: "button", "data-turn": label, click: () => (lastTurn = label),
    href: possible && address("entities", { ...Object.fromEntries(params), after: Math.max(0, to) }),
  }, label);
  const pager = [
    records.length > 0 && html.span({ class: "muted" }, `Versions ${after + 1}–${last}`),
    turn("First", after > 0, 0),
    turn("Previous", after > 0, after - pageSize),
    turn("Next", more, last),
    turn("Last", more && version !== undefined, Math.max(last, version - pageSize)),
  ];
  const columns = ["Version", "Time", "Event", "Data", "Causation", "Correlation"];
  return card("History", pager, records.length > 0 ? table("History", columns, records.map(recordRow)) : empty("No events."));
}

function recordRow({ version, time, event, data, deleted, erased, causation, correlation }) {
  const when = Date.parse(time);
  const prose = (text) => html.code({ class: "prose" }, text);
  return row(number(version), html.time({ datetime: time, title: time }, `${day(when)} ${instant(when)}`),
    deleted ? badge("warn", "deleted") : event, erased ? badge("plain", "erased") : prose(JSON.stringify(data)), prose(causation), prose(correlation));
}
