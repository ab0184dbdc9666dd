// Command stock embeds one Troupe node that keeps a shop's stock. Run it twice:
// the second run finds the state of the first, and repeats no order.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

type shelves struct{ Left map[string]int }

type order struct {
	Item  string `json:"item"`
	Count uint16 `json:"count"`
}

var errSoldOut = errors.New("sold out")

var (
	stock = processors.Define("stock", func() *shelves { return &shelves{Left: map[string]int{"tea": 5}} })

	take = processors.Command(stock, "take", func(s *shelves, _ processors.Entry, o order) (int, error) {
		if s.Left[o.Item] < int(o.Count) {
			return 0, errSoldOut
		}
		s.Left[o.Item] -= int(o.Count)
		return s.Left[o.Item], nil
	})

	left = processors.Query(stock, "left", func(s *shelves, item string) (int, error) { return s.Left[item], nil })
)

func main() {
	if err := run(context.Background(), "troupe-data"); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) error {
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir}, stock)
	if err != nil {
		return err
	}
	defer node.Close()

	if _, err := troupe.Write(ctx, node, take, order{"tea", 2}, troupe.Key("order-7")); err != nil {
		return err
	}
	if _, err := troupe.Write(ctx, node, take, order{"tea", 9}); errors.Is(err, errSoldOut) {
		fmt.Println("nine more:", err)
	} else if err != nil {
		return err
	}
	count, err := troupe.Read(ctx, node, left, "tea")
	if err != nil {
		return err
	}
	fmt.Println("tea left:", count)
	return nil
}
