package app_test

import (
	"context"
	"fmt"
	"os"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/singleton"
)

// Main exits, so this runs in child processes, whose main is app.Main(tallies):
//
//	shop serve --data DIR &
//	shop write tally count 5
func ExampleMain() {
	dir, _ := os.MkdirTemp("", "app")
	defer os.RemoveAll(dir)
	node, err := local.Serve(context.Background(), "--data", dir)
	if err != nil {
		panic(err)
	}
	defer node.Stop(os.Interrupt) //nolint:errcheck // The example is over.

	write, err := local.Command("write", "tally", "count", "5", "--server", node.HTTP)
	if err != nil {
		panic(err)
	}
	result, err := write.CombinedOutput()
	fmt.Printf("%s%v\n", result, err)
	// Output:
	// 5
	// <nil>
}

// One node at a time does the billing. When it is told to stop, the next takes over at once.
func ExampleProgram() {
	bill := func(ctx context.Context, token locks.Token) error {
		fmt.Println("billing, with token", token)
		<-ctx.Done()
		return nil
	}
	app.Program{
		Definitions: []processors.Definition{tallies, locks.Definition},
		Work: func(ctx context.Context, node *troupe.Node) error {
			return singleton.Run(ctx, node, singleton.Config{Name: "billing"}, bill)
		},
	}.Main()
}
