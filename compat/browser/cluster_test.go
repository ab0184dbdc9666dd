package browser

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/internal/httpapi"
)

const (
	matrixRows = "#matrix tbody tr"
	markup     = `<img src=x onerror="console.error(1)"><script>console.error(2)</script>&amp;`
	injected   = "main img, main script, dialog img, dialog script"
)

func TestTheMatrixShowsWhoLeadsVotesAndLearns(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, plain).Nodes()[0]
	check(t, n1.Client.Admin(0).Place(t.Context(), "kv", httpapi.Placement{Voters: []string{"n1", "n2"}, Learners: []string{"n3"}}))
	check(t, n1.Client.Admin(0).Transfer(t.Context(), "kv", "n2"))

	p := openConsole(t, n1.HTTP)
	p.await("#whereabouts", "^seen from n1$")
	p.await(".summary", "^3 of 3 nodes reachable 2 groups healthy$")
	p.await(matrixRows, `^kv healthy voter lag 0 leader learner lag 0 \d+ \d+$`)

	p.visit("kv")
	p.await(".summary", "^healthy pinned$")
	p.await("#replicas tbody tr", `^n3 learner n2 \d+ \d+ 0$`)
	p.behold("group")

	p.visit("Nodes")
	p.await("#nodes tbody tr", `^n3 127.0.0.1:\d+ reachable active \d \d 1 Drain`)
	p.behold("nodes")
}

func TestNodesDieAndReturn(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, plain)
	nodes := cluster.Nodes()
	check(t, nodes[0].Client.Admin(0).Transfer(t.Context(), "*", "n3"))

	// A node comes back on another port, so the page is behind a proxy.
	var target atomic.Pointer[local.Node]
	target.Store(nodes[0])
	proxy := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(target.Load().HTTP, "http://")})
	}})
	t.Cleanup(proxy.Close)

	p := openConsole(t, proxy.URL)
	p.await(matrixRows, `^kv healthy voter lag 0 voter lag 0 leader `)
	nodes[2].Kill()
	p.await("#matrix thead", "n2 n3 unreachable")
	p.await(matrixRows, `^kv degraded (leader voter lag 0|voter lag 0 leader) voter silent `)
	p.await(".timeline li", `kv n1 (leads|follows n2), in term`)

	nodes[1].Kill()
	p.await(".summary", "^1 of 3 nodes reachable 2 groups leaderless$")
	p.do(chromedp.Reload())
	p.await(matrixRows, `^kv leaderless voter lag 0 voter silent voter silent `)
	p.behold("no-quorum")

	p.excuse("net::ERR_", "status of 502")
	nodes[0].Kill()
	p.await("#outage", `this page shows the cluster as of \d\d:\d\d:\d\d`)
	p.await(".badge", "^reconnecting$")
	p.await(".badge", "^not updating$")
	p.behold("outage")

	startNodes(t, cluster)
	target.Store(cluster.Nodes()[0])
	p.await(".summary", "^3 of 3 nodes reachable 2 groups healthy$")
	p.await(".badge", "^live$")
	p.awaitCount("#outage *", 0)
}

func TestAHaltShowsItsCauseAndIsSkipped(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, odd).Nodes()[0]
	p := openConsole(t, n1.HTTP)
	p.await(matrixRows, "^fragile healthy")
	p.do(chromedp.Focus(chromedp.CSS("[data-key=fragile] a")))
	payload := fmt.Sprintf("%q", markup+"é")
	if _, err := n1.Client.Write(t.Context(), &actors.Write{Group: "fragile", Op: "break", Data: []byte(payload)}); err == nil {
		t.Fatal("the command did not fail")
	}

	p.await(matrixRows+":first-child", `^fragile halted (\w+ halted ){3}`)
	p.await("#matrix .cause", "^n1, n2, n3: panic: "+regexp.QuoteMeta(markup))
	p.awaitCount(injected, 0)
	p.await(":focus", "^fragile$") // It has gone to the top with its row.
	p.behold("halt")

	p.visit("fragile")
	p.await("#replicas dl", "Operation break Key – Payload "+regexp.QuoteMeta(payload)+"$")
	p.await(".timeline li", "fragile error .*"+regexp.QuoteMeta(markup))
	p.awaitCount(injected, 0)
	p.behold("halted-group")

	p.press("Skip fragile")
	p.fill("[name=confirmation]", "fragile\r")
	p.await("#notices", `fragile skips the failing command of entry \d+`)
	p.await(".summary", "^healthy$")
}

func TestAReplicaThatHaltsAloneFallsBehind(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, odd).Nodes()[0]
	check(t, n1.Client.Admin(0).Transfer(t.Context(), "fragile", "n1"))
	write(t, n1, actors.Write{Group: "fragile", Op: "break-on", Data: []byte(`"n3"`)})

	p := openConsole(t, n1.HTTP)
	p.await(matrixRows, "^fragile halted leader voter lag 0 voter halted ")
	p.await("#matrix .cause", "^n3: panic: only here$")
	p.visit("fragile")
	p.await("#replicas tbody tr", `^n3 voter \S+ \d+ \d+ [1-9]\d* .*only here`)
}

// It runs alone, since its nodes are busy enough.
func TestHundredsOfGroups(t *testing.T) {
	nodes := startCluster(t, crowd, "--election-timeout=2s").Nodes()
	p := openConsole(t, nodes[0].HTTP)
	p.await(".summary", fmt.Sprint(crowdShards+2, " groups healthy$"))
	p.awaitCount(matrixRows, 50)
	p.press("Next")
	p.await(".pager", fmt.Sprint("^51–100 of ", crowdShards+2))
	p.await(matrixRows+":first-child", "^many-48 ")
	p.fill("[type=search]", "many-29")
	p.awaitCount(matrixRows, 11)
	p.fill("[type=search]", "")

	nodes[1].Kill()
	nodes[2].Kill()
	p.await(".summary", fmt.Sprint("^1 of 3 nodes reachable ", crowdShards+2, " groups leaderless$"))
	p.await(matrixRows, "^many-0 leaderless voter lag 0 voter silent voter silent ")
	p.behold("crowd")

	p.visit("Events")
	p.awaitCount("#events li", 200)

	asked := slices.DeleteFunc(p.requested(), func(request string) bool { return !strings.Contains(request, "/v1/groups/many-") })
	if len(asked) > 0 {
		t.Errorf("the page asked about single groups: %v", asked)
	}
}
