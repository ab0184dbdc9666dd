package relay_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge/relay"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
	"github.com/troupe/troupe/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// relayUntil runs a relay until its stream has so many events, and its failure has these parts.
func relayUntil(t *testing.T, node *troupe.Node, sink relay.Sink, events uint64, parts ...string) jetstream.Stream {
	t.Helper()
	projection, err := projections.Start(node, diaries.Journal, "relay", sink)
	must(t, err)
	defer projection.Close()
	var stream jetstream.Stream
	testenv.Eventually(t, func() error {
		progress, err := projection.Progress(t.Context())
		if err != nil {
			return err
		}
		for _, part := range parts {
			if !strings.Contains(fmt.Sprint(progress[0].Err), part) {
				return fmt.Errorf("the failure lacks %q: %w", part, progress[0].Err)
			}
		}
		stream, err = sink.JetStream.Stream(t.Context(), sink.StreamName(progress[0].Group))
		if err == nil && stream.CachedInfo().State.Msgs != events {
			return fmt.Errorf("the stream is at %+v", stream.CachedInfo().State)
		}
		return err
	})
	return stream
}

func TestAnEmptiedStreamThatIsAheadOfARestoreIsRefused(t *testing.T) {
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{diaries}}).Node("n1")
	for range 3 {
		_, err := troupe.Write(t.Context(), node, note, "x", troupe.Entity("ann"))
		must(t, err)
	}
	js, stop := startJetStream(server.Options{StoreDir: t.TempDir()})
	t.Cleanup(stop)
	sink := relay.Sink{JetStream: js, Prefix: "app"}
	must(t, relayUntil(t, node, sink, 3).Purge(t.Context()))
	group, err := note.GroupOf("ann")
	must(t, err)
	first, err := troupe.Read(t.Context(), node, diaries.Feed, entity.FeedRequest{Limit: 1}, troupe.Shard(0))
	must(t, err)

	goOnFrom := func(stored entity.Position) error {
		after, err := sink.Resume(t.Context(), projections.Cursor{Consumer: entity.Consumer{Position: stored}, Group: group})
		must(t, err)
		_, err = troupe.Read(t.Context(), node, diaries.Feed, entity.FeedRequest{After: after, AnyEpoch: after.Epoch == 0}, troupe.Shard(0))
		return err
	}
	otherTerm, otherEpoch := first.Next, first.Next
	otherTerm.Term++
	otherEpoch.Epoch++
	must(t, goOnFrom(otherTerm))
	if err := goOnFrom(otherEpoch); !errors.Is(err, entity.ErrLostPosition) {
		t.Errorf("the events of another epoch are taken for sent: %v", err)
	}
}

func TestAnEventThatIsTooLargeIsNamedAndNeverSkipped(t *testing.T) {
	const limit = 4096
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{diaries}}).Node("n1")
	for _, entry := range [][2]string{{"bob", "before"}, {"ann", strings.Repeat("x", limit)}, {"bob", "after"}} {
		_, err := troupe.Write(t.Context(), node, note, entry[1], troupe.Entity(entry[0]))
		must(t, err)
	}
	const named = `waits for event 2, version 1 of "ann"`
	store := t.TempDir()

	js, stop := startJetStream(server.Options{StoreDir: store, MaxPayload: limit})
	t.Cleanup(stop)
	relayUntil(t, node, relay.Sink{JetStream: js, Prefix: "app", Stream: jetstream.StreamConfig{MaxMsgSize: limit}}, 1, named, "max_payload is 4096")
	stop()

	js, stop = startJetStream(server.Options{StoreDir: store})
	t.Cleanup(stop)
	sink := relay.Sink{JetStream: js, Prefix: "app"}
	config := relayUntil(t, node, sink, 1, named, "message size exceeds").CachedInfo().Config

	config.MaxMsgSize = 2 * limit
	_, err := js.UpdateStream(t.Context(), config)
	must(t, err)
	relayUntil(t, node, sink, 3)
}
