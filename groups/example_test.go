package groups_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/kv"
)

// Admin lists where each group is, and refuses a change that a group would not survive.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "troupe")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, kv.Definition)
	if err != nil {
		panic(err)
	}
	defer node.Close()
	if err := node.WaitReady(ctx); err != nil {
		panic(err)
	}

	all, err := node.Admin().Members(ctx, "") // of every group
	if err != nil {
		panic(err)
	}
	for _, g := range all {
		fmt.Println(g.Group, "is led by", g.Leader, "and has the voters", g.Voters)
	}
	fmt.Println(node.Admin().Drain(ctx, "n1"))
	// Output:
	// _catalogue is led by n1 and has the voters [n1]
	// kv is led by n1 and has the voters [n1]
	// rejected: no node would be left to vote in _catalogue
}
