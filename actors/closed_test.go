package actors_test

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
)

func TestMessageToAClosedNodeIsADeadLetter(t *testing.T) {
	node, err := troupe.Open(t.Context(), troupe.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	reply, err := node.System().Root.RequestFuture(node.Router(), &actors.Write{Group: "kv", Op: "put"}, time.Minute).Result()
	if !errors.Is(err, actor.ErrDeadLetter) {
		t.Fatalf("got %v, %v", reply, err)
	}
}
