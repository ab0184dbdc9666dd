package transport

import (
	"testing"
	"time"

	"github.com/troupe/troupe/internal/faults"
	"github.com/troupe/troupe/internal/host"
)

func TestConnectedDoesNotWaitForTheClock(t *testing.T) {
	var clock faults.Clock
	listener := listen(t)
	start(t, Config{Node: "b", Cluster: "c", Listener: listener}, "id")
	a := start(t, Config{Node: "a", Cluster: "c", Host: host.Host{Clock: &clock}}, "id")
	a.Suggest("b", listener.Addr().String())
	a.SetPeers([]string{"b"})
	for deadline := time.Now().Add(30 * time.Second); !a.Connected("b"); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a has not connected")
		}
	}

	clock.Pause(true)
	defer clock.Pause(false)
	answer := make(chan bool, 1)
	go func() { answer <- a.Connected("b") }()
	select {
	case <-answer:
	case <-time.After(10 * time.Second):
		t.Error("Connected has not returned")
	}
}
