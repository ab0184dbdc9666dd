package projections_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
)

func ExampleStart() {
	seats := entity.Define[string]("seat", processors.Shards(1))
	sold := entity.Event(seats, "sold", func(_, buyer string) string { return buyer })
	buy := entity.Command(seats, "buy", func(_ string, _ entity.Context, buyer string) (entity.Effect, error) { return sold.Emit(buyer), nil })

	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "projections")
	defer os.RemoveAll(dir)
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, seats)
	if err != nil {
		panic(err)
	}
	defer node.Close()

	sales := make(chan string, 1)
	announce := func(_ context.Context, _ projections.Cursor, records []entity.Record) error {
		for _, r := range records {
			if buyer, found, err := sold.In(r); err != nil {
				return err
			} else if found {
				sales <- buyer + " has bought " + r.Entity
			}
		}
		return nil
	}
	p, err := projections.Start(node, seats.Journal, "sales", projections.Func(announce))
	if err != nil {
		panic(err)
	}
	defer p.Close()

	if _, err := troupe.Write(ctx, node, buy, "ann", troupe.Entity("A1")); err != nil {
		panic(err)
	}
	fmt.Println(<-sales)
	// Output: ann has bought A1
}
