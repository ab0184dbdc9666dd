package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A NATS client sends a write twice under one key, and it is applied once.
func Example() {
	quiet := slog.New(slog.DiscardHandler)
	dir, err := os.MkdirTemp("", "bridge")
	check(err)
	defer os.RemoveAll(dir)
	node, err := troupe.Open(context.Background(), troupe.Config{Dir: dir, Logger: quiet}, kv.Definition)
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
	request := nats.NewMsg(bridge.WriteSubject("default", "kv", "add"))
	request.Header.Set(bridge.KeyHeader, "order-7")
	request.Data = []byte(`{"key":"sold","delta":2}`)
	for range 2 {
		reply, err := client.RequestMsg(request, 15*time.Second)
		check(err)
		result, err := bridge.Result(reply)
		check(err)
		fmt.Printf("%s\n", result)
	}

	reply, err := client.Request(bridge.ReadSubject("default", "kv", "guess"), nil, 15*time.Second)
	check(err)
	_, err = bridge.Result(reply)
	fmt.Println(errors.Is(err, processors.NotFound))
	// Output:
	// {"value":2}
	// {"value":2}
	// true
}
