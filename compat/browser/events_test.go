package browser

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/console"
)

func TestTheTimelineIsLive(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, plain).Nodes()[0]
	snapshot := func(group string) {
		write(t, n1, actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"k","delta":1}`)})
		_, err := n1.Client.Admin(0).Snapshot(t.Context(), group)
		check(t, err)
	}
	p := openConsole(t, n1.HTTP)
	p.visit("Events")
	p.await("#events li", "kv members_changed the members are n1, n2, n3$")
	snapshot("kv")
	p.await("#events li", `^[\d:.]{12} kv snapshot_saved n1 saved a snapshot at \d+$`)
	p.behold("events")

	p.choose("select", "snapshot_saved")
	p.awaitCount("#events li", 1)
	snapshot("_catalogue")
	p.await("#events li:first-child", "_catalogue snapshot_saved")
	p.fill("[type=search]", "KV")
	p.awaitCount("#events li", 1)
	p.await("#events li", " kv ")
}

// No cluster has thousands of events on demand, so this stream is the test's own.
func TestTheTimelineIsBoundedAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	type span struct {
		node        string
		first, last uint64
	}
	streams := make(chan span, 1)
	began := time.Now()
	mux := http.NewServeMux()
	mux.Handle(console.Path, console.Handler())
	mux.HandleFunc("/v1/events", func(w http.ResponseWriter, r *http.Request) {
		select {
		case s := <-streams:
			for i := s.first; i <= s.last; i++ {
				at := began.Add(time.Duration(i) * time.Millisecond)
				line, _ := json.Marshal(events.RaftEvent{Kind: events.SnapshotSaved, Group: "kv", Node: s.node, Index: i, Time: at})
				_, _ = w.Write(append(line, '\n'))
			}
		case <-r.Context().Done():
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p := newPage(t, []string{server.URL})
	p.excuse("status of 404")
	p.do(chromedp.Navigate(server.URL + console.Path + "#events"))

	streams <- span{"n1", 1, 10}
	p.await(".pager", "of 10 events")
	streams <- span{"n1", 5, 12}
	p.await("#events li:first-child", "at 12$")
	p.awaitCount("#events li", 12)

	pause := chromedp.Click(chromedp.CSS("[type=checkbox]"))
	p.do(pause)
	streams <- span{"n2", 13, 2500}
	p.await("#whereabouts", "n2$")
	p.awaitCount("#events li", 12)
	p.do(pause)
	p.await("#events li:first-child", "at 2,500$")
	p.await(".pager", "^The newest 200 of 2,000 events")
}
