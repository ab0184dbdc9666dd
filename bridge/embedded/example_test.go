package embedded_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A client of the node's own server subscribes late, and asks who leads.
func Example() {
	quiet := slog.New(slog.DiscardHandler)
	dir, err := os.MkdirTemp("", "embedded")
	check(err)
	defer os.RemoveAll(dir)
	node, err := troupe.Open(context.Background(), troupe.Config{ID: "n1", Dir: dir, Logger: quiet}, kv.Definition)
	check(err)
	defer node.Close()
	server, err := embedded.Start(node, embedded.Config{Listen: "127.0.0.1:0", Logger: quiet})
	check(err)
	defer server.Close()
	b, err := bridge.Start(node, server.Bridge())
	check(err)
	defer b.Close()

	client, err := nats.Connect(server.URL())
	check(err)
	defer client.Close()
	leaders, err := client.SubscribeSync(bridge.EventSubject("default", "kv", events.LeaderStart))
	check(err)
	check(client.Publish(bridge.ReplaySubject("default", "n1"), nil))
	message, err := leaders.NextMsg(15 * time.Second)
	check(err)
	event, err := processors.Unmarshal[events.RaftEvent](message.Data)
	check(err)
	fmt.Println(event.Leader, "leads", event.Group)
	// Output: n1 leads kv
}
