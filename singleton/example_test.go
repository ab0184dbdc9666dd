package singleton_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/singleton"
)

func ExampleRun() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "singleton")
	defer os.RemoveAll(dir)
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, locks.Definition)
	if err != nil {
		panic(err)
	}
	defer node.Close()

	err = singleton.Run(ctx, node, singleton.Config{Name: "billing"}, func(_ context.Context, token locks.Token) error {
		fmt.Println("billing, with token", token)
		return nil
	})
	fmt.Println(err)
	// Output:
	// billing, with token 2
	// <nil>
}
