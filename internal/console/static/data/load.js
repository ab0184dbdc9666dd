// This node's rates and latencies, from the differences between scrapes of /metrics.

import { call } from "./api.js";
import { poll } from "./poll.js";
import { count, histogram, increases, quantile, samples, sum } from "./prometheus.js";

const keptTime = 5 * 60_000;
const minPause = 2000;
const bytesPerMillisecond = 200; // Hundreds of groups make a long scrape, so it is taken less often.

const calls = "troupe_call_duration_seconds_bucket";
const failures = "troupe_call_failures_total";
const commands = "troupe_group_commands_total";
const fsyncs = "troupe_wal_fsync_duration_seconds_bucket";

// The console's own requests read this group, so it is left out of the total.
const catalogue = "_catalogue";

export const idle = measure([], 1);

// A point is {time, all, groups}, with a measure for each busy group. One with
// only a time is a gap.
export function watchLoad(signal, changed) {
  const feed = { points: [] };
  let last;
  poll(feed, signal, changed, async (signal) => {
    const text = await (await call("metrics", { signal })).text();
    const now = { time: Date.now(), counters: samples(text, [calls, failures, commands, fsyncs]) };
    const pause = Math.max(minPause, text.length / bytesPerMillisecond);
    if (last) feed.points = [...feed.points.filter(({ time }) => time > now.time - keptTime), between(last, now, pause)];
    last = now;
    return pause;
  });
  return feed;
}

function between(before, { time, counters }, pause) {
  const elapsed = time - before.time;
  const grown = increases(before.counters, counters);
  if (!grown || elapsed <= 0 || elapsed > 5 * pause) return { time };
  const busy = [...Map.groupBy(grown, ({ labels }) => labels.group)].filter(([group, some]) => group && sum(some) > 0);
  return {
    time,
    all: measure(grown.filter(({ labels }) => labels.group !== catalogue), elapsed / 1000),
    groups: new Map(busy.map(([group, some]) => [group, measure(some, elapsed / 1000)])),
  };
}

function measure(grown, seconds) {
  const pick = (metric, kind) => grown.filter(({ name, labels }) => name === metric && (!kind || labels.kind === kind));
  const timing = (buckets) => {
    const pairs = histogram(buckets);
    return { rate: count(pairs) / seconds, p50: quantile(pairs, 0.5), p99: quantile(pairs, 0.99) };
  };
  return {
    write: timing(pick(calls, "write")),
    read: timing(pick(calls, "read")),
    fsync: timing(pick(fsyncs)),
    failed: sum(pick(failures)) / seconds,
    applied: sum(pick(commands)) / seconds,
  };
}
