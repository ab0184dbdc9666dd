package troupe_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// scratch configures a quiet cluster of one, in a new directory.
func scratch() troupe.Config {
	return troupe.Config{Dir: orExit(os.MkdirTemp("", "example")), Logger: slog.New(slog.DiscardHandler)}
}

func Example() {
	type Visits struct{ ByPage map[string]int }
	visits := processors.Define("visits", func() *Visits { return &Visits{ByPage: map[string]int{}} })
	visit := processors.Command(visits, "visit", func(v *Visits, _ processors.Entry, page string) (int, error) {
		v.ByPage[page]++
		return v.ByPage[page], nil
	})
	pages := processors.Query(visits, "pages", func(v *Visits, _ struct{}) (int, error) { return len(v.ByPage), nil })

	ctx, config := context.Background(), scratch()
	defer os.RemoveAll(config.Dir)
	node := orExit(troupe.Open(ctx, config, visits))
	defer node.Close()

	fmt.Println(troupe.Write(ctx, node, visit, "/home"))
	fmt.Println(troupe.Write(ctx, node, visit, "/home"))
	fmt.Println(troupe.Read(ctx, node, pages, struct{}{}))
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 1 <nil>
}

func ExampleKey() {
	ctx, config := context.Background(), scratch()
	defer os.RemoveAll(config.Dir)
	node := orExit(troupe.Open(ctx, config, kv.Definition))
	defer node.Close()

	for _, payment := range []troupe.Key{"payment-1", "payment-1", "payment-2"} {
		fmt.Println(orExit(troupe.Write(ctx, node, kv.Add, kv.AddRequest{Key: "paid", Delta: 10}, payment)).Value)
	}
	// Output:
	// 10
	// 10
	// 20
}

func ExampleNode_Watch() {
	ctx, config := context.Background(), scratch()
	defer os.RemoveAll(config.Dir)
	node := orExit(troupe.Open(ctx, config, kv.Definition))
	defer node.Close()

	present := orExit(node.Poll(ctx, "kv", processors.Watch{})).Next
	orExit(troupe.Write(ctx, node, kv.Add, kv.AddRequest{Key: "stock/tea", Delta: 5}))

	for page, err := range node.Watch(ctx, "kv", processors.Watch{Prefix: "stock/", After: &present}) {
		if changes := orExit(page, err).Changes; len(changes) > 0 {
			fmt.Println(changes[0].Key, changes[0].Value)
			break
		}
	}
	// Output: stock/tea 5
}

func ExampleRestore() {
	ctx, lost, config := context.Background(), scratch(), scratch()
	defer os.RemoveAll(lost.Dir)
	defer os.RemoveAll(config.Dir)

	var backup bytes.Buffer
	old := orExit(troupe.Open(ctx, lost, kv.Definition))
	orExit(troupe.Write(ctx, old, kv.Add, kv.AddRequest{Key: "tea", Delta: 5}))
	orExit(old.Admin().Backup(ctx, &backup, nil))
	old.Close()

	orExit(troupe.Restore(ctx, config, &backup, nil))
	node := orExit(troupe.Open(ctx, config, kv.Definition))
	defer node.Close()
	fmt.Println(orExit(troupe.Read(ctx, node, kv.Get, kv.GetRequest{Key: "tea"})).Value)
	// Output: 5
}
