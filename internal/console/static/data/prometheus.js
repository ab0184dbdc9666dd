// Reads Prometheus' text format, and its histograms.

// samples returns the series whose names are wanted, keyed by name and labels.
// It undoes no escapes: the labels that the console reads have none.
export function samples(text, wanted) {
  const found = new Map();
  for (const [, series, name, labels = "", value] of text.matchAll(/^((\w+)(\{.*\})?) (\S+)/gm)) {
    if (!wanted.includes(name)) continue;
    const pairs = Array.from(labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g), (match) => match.slice(1));
    found.set(series, { name, labels: Object.fromEntries(pairs), value: Number(value) });
  }
  return found;
}

// increases returns how much each counter has grown. If one has
// fallen the node has restarted, and it returns nothing.
export function increases(before, after) {
  const all = Array.from(after, ([series, sample]) => ({ ...sample, value: sample.value - (before.get(series)?.value ?? 0) }));
  return all.some(({ value }) => value < 0) ? undefined : all;
}

export const sum = (some) => some.reduce((total, { value }) => total + value, 0);

// histogram adds up bucket samples into cumulative [bound, count] pairs, the lowest bound first.
export function histogram(buckets) {
  const byBound = Map.groupBy(buckets, ({ labels }) => (labels.le === "+Inf" ? Infinity : Number(labels.le)));
  return Array.from(byBound, ([bound, same]) => [bound, sum(same)]).sort(([a], [b]) => a - b);
}

export const count = (pairs) => pairs.at(-1)?.[1] ?? 0;

// quantile interpolates within a bucket, as histogram_quantile does.
export function quantile(pairs, q) {
  const rank = q * count(pairs);
  if (rank === 0) return undefined;
  const i = pairs.findIndex(([, upTo]) => upTo >= rank);
  const [low, below] = pairs[i - 1] ?? [0, 0];
  const [high, upTo] = pairs[i];
  return high === Infinity ? low : low + ((high - low) * (rank - below)) / (upTo - below);
}
