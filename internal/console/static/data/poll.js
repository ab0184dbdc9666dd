// Repeats a request, one at a time, and not while the page is hidden.

const patience = 30_000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

// poll keeps feed.error and feed.time up to date. step returns the pause before
// its next turn, in milliseconds, and feed.refresh() cuts that short.
export async function poll(feed, signal, changed, step) {
  for (let pause = 2000; !signal.aborted; await visible()) {
    const wanted = new Promise((resolve) => (feed.refresh = resolve));
    try {
      pause = await step(AbortSignal.any([signal, AbortSignal.timeout(patience)]));
      Object.assign(feed, { error: undefined, time: Date.now() });
    } catch (error) {
      feed.error = error;
    }
    changed();
    await Promise.race([sleep(pause), wanted]);
  }
}
