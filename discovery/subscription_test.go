package discovery_test

import (
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

func TestFollowSeesEveryKindOfChange(t *testing.T) {
	r := start(t, 1, patient)
	f := r.follow("n1")
	next := func() discovery.View {
		view, err, _ := f.next()
		check(t, err)
		return view
	}
	equal(t, ports(next()), nil)
	r.add(pay, at(1)[0])
	equal(t, ports(next()), []int{1})
	r.session("n1", 2)
	equal(t, ports(next()), []int{1, 2})
	write(r, naming.PutOverlay, naming.OverlayRequest{Service: pay, Overlay: naming.Overlay{Address: at(1)[0].Address, Enabled: new(false)}})
	equal(t, next().Instances[0].Enabled, false)
	write(r, naming.AddService, naming.ServiceRequest{Service: pay, ServiceMetadata: naming.ServiceMetadata{ProtectThreshold: 1}})
	equal(t, next().Protected, true)

	r.Stop("n1")
	_, err, _ := f.next()
	fails(t, err, discovery.ErrClosed)
}

func TestASlowSubscriberHoldsUpNoOne(t *testing.T) {
	r := start(t, 1, patient)
	dropped, slow := naming.Service{Name: "dropped"}, r.on["n1"].Subscribe()
	fails(t, slow.Add(naming.Service{}), processors.Invalid)
	check(t, slow.Add(pay))
	check(t, slow.Add(dropped))
	r.add(dropped, at(1)[0])
	slow.Remove(dropped)

	f := r.follow("n1")
	var want []int
	for port := 10; port < 30; port++ {
		r.add(pay, at(port)[0])
		want = append(want, port)
		f.until(false, want...)
	}
	changed, err := slow.Next(r.ctx)
	check(t, err)
	equal(t, changed, []naming.Service{pay.WithDefaults()})

	slow.Close()
	_, err = slow.Next(r.ctx)
	fails(t, err, discovery.ErrUnsubscribed)
	fails(t, slow.Add(pay), discovery.ErrUnsubscribed)
}

func TestSubscribersAreToldOfChangesThatCameInASnapshot(t *testing.T) {
	r := start(t, 3, patient, func(c *troupe.Config) { c.SnapshotLogBytes = 256 })
	f := r.follow("n3")
	r.add(pay, at(1)[0])
	f.until(false, 1)

	r.Partition("n3")
	for range 5 { // The log keeps its last entries.
		r.add(pay, at(2)[0])
	}
	for _, node := range []string{"n1", "n2"} {
		r.awaitApplied(node)
		_, err := r.Node(node).Snapshot(r.ctx, naming.PersistentGroup)
		check(t, err)
	}
	r.ResetConnections("n3")
	r.Heal()
	r.Event(func(e events.RaftEvent) bool {
		return e.Kind == events.SnapshotLoaded && e.Group == naming.PersistentGroup && e.Node == "n3"
	})
	f.until(false, 1, 2)
}
