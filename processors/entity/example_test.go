package entity_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

// A seat is held for ten minutes, after which a timer frees it.
func Example() {
	type Seat struct{ Holder string }
	var (
		seats = entity.Define[Seat]("seat", processors.Shards(1))
		held  = entity.Event(seats, "held", func(_ Seat, who string) Seat { return Seat{who} })
		freed = entity.Event(seats, "freed", func(Seat, struct{}) Seat { return Seat{} })

		expire = entity.Command(seats, "expire", func(Seat, entity.Context, struct{}) (entity.Effect, error) {
			return freed.Emit(struct{}{}), nil
		}, entity.Internal())
		hold = entity.Command(seats, "hold", func(s Seat, _ entity.Context, who string) (entity.Effect, error) {
			if s.Holder != "" {
				return entity.Effect{}, errors.New("the seat is taken")
			}
			return held.Emit(who).And(entity.After(10*time.Minute, "hold", expire, struct{}{})), nil
		})
	)
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "seats")
	defer os.RemoveAll(dir)
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, seats)
	if err != nil {
		panic(err)
	}
	defer node.Close()

	for _, who := range []string{"ann", "bob"} {
		receipt, err := troupe.Write(ctx, node, hold, who, troupe.Entity("A1"))
		fmt.Println(who, receipt.Version, err)
	}
	now, err := troupe.Read(ctx, node, seats.State, entity.AsOf{}, troupe.Entity("A1"))
	fmt.Println(now.State.Holder, err)
	// Output:
	// ann 1 <nil>
	// bob 0 rejected: the seat is taken
	// ann <nil>
}
