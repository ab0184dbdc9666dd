package embedded

import (
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/bridge"
)

// The race detector is a part of this test.
func TestClientsThatConnectDuringReloadsKeepTheirRights(t *testing.T) {
	d := newDoorman("c", nil, slog.New(slog.DiscardHandler))
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, CustomClientAuthentication: d}
	s, err := server.NewServer(options.Clone())
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server has not started")
	}

	var reloads sync.WaitGroup
	defer reloads.Wait()
	done := make(chan struct{})
	defer close(done)
	reloads.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Microsecond):
			}
			if err := d.reload(s, options.Clone()); err != nil {
				t.Error(err)
			}
		}
	})
	for range 100 {
		if err := hearOwnEvent(s, d.ownToken); err != nil {
			t.Fatal(err)
		}
	}
}

func hearOwnEvent(s *server.Server, token string) error {
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.Token(token), nats.Timeout(time.Minute))
	if err != nil {
		return err
	}
	defer conn.Close()
	events, err := conn.SubscribeSync(bridge.AllEventsSubject("c"))
	if err == nil {
		err = conn.Publish("troupe.c.raft.kv.error", nil)
	}
	if err == nil {
		_, err = events.NextMsg(30 * time.Second)
	}
	return err
}
