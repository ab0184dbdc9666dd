package locks_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/locks"
)

// The lock passes to the lease that waits for it, with a higher token.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "locks")
	defer os.RemoveAll(dir)
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, locks.Definition)
	if err != nil {
		panic(err)
	}
	defer node.Close()

	queue := func(who string) locks.Acquired {
		granted, err := troupe.Write(ctx, node, locks.Grant, locks.GrantRequest{TTL: locks.TTL(time.Hour)})
		if err != nil {
			panic(err)
		}
		got, err := troupe.Write(ctx, node, locks.Acquire, locks.AcquireRequest{Name: "printer", Lease: granted.Lease, Value: who, Wait: true})
		fmt.Println(who, "holds it:", got.Held, err)
		return got
	}
	first := queue("ann").Holder
	queue("bob")

	if _, err := troupe.Write(ctx, node, locks.Revoke, locks.LeaseRequest{Lease: first.Lease}); err != nil {
		panic(err)
	}
	next, err := troupe.Read(ctx, node, locks.Get, locks.GetRequest{Name: "printer"})
	fmt.Println(next.Value, "has a higher token:", next.Token > first.Token, err)
	// Output:
	// ann holds it: true <nil>
	// bob holds it: false <nil>
	// bob has a higher token: true <nil>
}
