package browser

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/cli/local"
)

var screenshot = flag.Bool("screenshot", false, "remake docs/console.png")

// runTellers has each teller pay into an account and read it, at a pace that it
// draws afresh each time, until the test ends.
func runTellers(t *testing.T, node *local.Node, tellers int, meanPause time.Duration) {
	var working sync.WaitGroup
	t.Cleanup(working.Wait)
	for teller := range tellers {
		id := fmt.Sprint("customer-", teller)
		write(t, node, actors.Write{Group: "account", Op: "open", Entity: id})
		working.Go(func() { tell(t.Context(), node, id, meanPause) })
	}
}

// tell ignores failures, which the plots count.
func tell(ctx context.Context, node *local.Node, id string, meanPause time.Duration) {
	for ctx.Err() == nil {
		_, _ = node.Client.Write(ctx, &actors.Write{Group: "account", Op: "deposit", Entity: id, Data: []byte(`{"amount":5}`)})
		for range 2 {
			_, _ = node.Client.Read(ctx, &actors.Read{Group: "account", Op: "balance", Entity: id})
		}
		time.Sleep(rand.N(2 * meanPause))
	}
}

func TestLoadIsPlotted(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, bank).Nodes()[0]
	runTellers(t, n1, 4, 50*time.Millisecond)
	p := openConsole(t, n1.HTTP)
	p.visit("Load")
	for _, series := range []string{"writes", "reads", "write p50", "write p99", "read p50", "read p99", "applied", "fsync p50", "fsync p99"} {
		p.await(fmt.Sprintf("[data-series=%q] strong", series), `[1-9]`)
	}
	p.await(".plot text:first-child", `\Acalls/s\nms\ncommands/s\nms\z`)
	p.await(".plot .time", `^\d\d:\d\d:\d\d$`)
	p.awaitCount(`.plot .line:not(.bad)[d*="L"]`, 9)
	p.behold("load")

	p.choose("select", "kv")
	p.await(`[data-series="writes"]`, "^writes 0$")
	p.await(`[data-series="write p99"]`, "^write p99 –$")
}

func TestQuantilesAndRatesFollowPrometheus(t *testing.T) {
	t.Parallel()
	p := openConsole(t, startCluster(t, plain).Nodes()[0].HTTP)
	scrape := func(low, high, all int) string {
		return fmt.Sprintf("# TYPE t histogram\nt_bucket{le=\"5e-01\"} %d\nt_bucket{le=\"1.5\"} %d\nt_bucket{le=\"+Inf\"} %d\nt_count %[3]d\n", low, high, all)
	}
	got := eval[string](p, `import("./data/prometheus.js").then(({ samples, increases, histogram, count, quantile }) => {
		const [before, after] = [%q, %q].map((text) => samples(text, ["t_bucket"]));
		const pairs = histogram(increases(before, after));
		return [count(pairs), ...[0.1, 0.5, 0.99].map((q) => quantile(pairs, q)), increases(after, before) ?? "restarted"].join(" ");
	})`, scrape(100, 100, 100), scrape(120, 180, 200))
	if want := "100 0.25 1 1.5 restarted"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestScreenshot(t *testing.T) {
	if !*screenshot {
		t.Skip("it runs with -screenshot")
	}
	n1 := startCluster(t, bank).Nodes()[0]
	runTellers(t, n1, 48, 100*time.Millisecond)
	p := openConsole(t, n1.HTTP)

	// The plots span a minute, and the timeline needs something to tell.
	time.Sleep(40 * time.Second)
	check(t, n1.Client.Admin(0).Transfer(t.Context(), "account-2", "n3"))
	time.Sleep(10 * time.Second)
	_, err := n1.Client.Admin(0).Snapshot(t.Context(), "account-5")
	check(t, err)
	time.Sleep(14 * time.Second)

	p.await(".summary", "^3 of 3 nodes reachable 18 groups healthy$")
	picture := run(p, chromedp.CaptureScreenshot())
	if len(picture) >= 200_000 {
		t.Fatalf("the picture has %d bytes", len(picture))
	}
	check(t, os.WriteFile("../../docs/console.png", picture, 0o644))
	p.behold("cluster")
}
