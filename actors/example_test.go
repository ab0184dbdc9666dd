package actors_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors/kv"
)

// An actor hears from the event stream that the group has a leader, and then
// writes to it through the router.
func Example() {
	dir, err := os.MkdirTemp("", "troupe")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	node, err := troupe.Open(context.Background(), troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, kv.Definition)
	if err != nil {
		panic(err)
	}
	defer node.Close()

	done := make(chan struct{})
	node.System().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			ctx.Request(node.EventStream(), &actors.Subscribe{})
		case events.RaftEvent:
			if m.Group == "kv" && m.Kind == events.LeaderStart {
				fmt.Println(m.Leader, "leads", m.Group)
				ctx.Request(node.Router(), &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"tea","delta":2}`), Timeout: time.Minute, ID: 7})
			}
		case *actors.Reply:
			fmt.Println(m.ID, string(m.Data), m.Err)
			ctx.Stop(ctx.Self()) // This ends the subscription too.
			close(done)
		}
	}))
	<-done
	// Output:
	// n1 leads kv
	// 7 {"value":2} <nil>
}
