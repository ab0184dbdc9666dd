// Numbers and times as text. Times are in the browser's zone.

export const whole = new Intl.NumberFormat("en").format;
const threeDigits = (notation) => new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 3 }).format;
const [inFull, compact] = ["standard", "compact"].map(threeDigits);
export const brief = (n) => (n < 100_000 ? inFull(n) : compact(n));
export const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

// The Swedish forms are those of ISO 8601.
export const day = new Intl.DateTimeFormat("sv", { dateStyle: "short" }).format;
export const clock = new Intl.DateTimeFormat("sv", { timeStyle: "medium" }).format;
export const instant = (time) => `${clock(time)}.${String(new Date(time).getMilliseconds()).padStart(3, "0")}`;
