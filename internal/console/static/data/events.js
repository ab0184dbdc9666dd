// The node's latest RaftEvents, newest first.

import { call, lines } from "./api.js";
import { sleep } from "./poll.js";

export const keptEvents = 2000;
const minBackoff = 500;
const maxBackoff = 8000;

export function watchEvents(signal, changed) {
  const feed = { list: [], live: false, node: "" };
  follow(feed, signal, changed);
  return feed;
}

async function follow(feed, signal, changed) {
  for (let backoff = minBackoff; !signal.aborted; backoff = Math.min(2 * backoff, maxBackoff)) {
    try {
      const response = await call("v1/events", { signal });
      feed.live = true;
      changed();
      for await (const line of lines(response)) {
        backoff = minBackoff;
        add(feed, line);
        changed();
      }
    } catch {
      // However the stream ends, the page says so and it is opened again.
    }
    feed.live = false;
    changed();
    await sleep(backoff);
  }
}

// A new stream begins with the past events that still hold, in no order of time.
function add(feed, line) {
  if (feed.list.some((known) => known.line === line)) return;
  const event = JSON.parse(line);
  const time = Date.parse(event.time);
  const place = feed.list.findIndex((known) => known.time <= time);
  feed.list.splice(place < 0 ? feed.list.length : place, 0, { ...event, time, line });
  feed.list.splice(keptEvents);
  feed.node = event.node;
}
