package metrics_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/metrics"
	"github.com/troupe/troupe/processors/kv"
)

func ExampleRegister() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	node, err := troupe.Open(context.Background(), troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, kv.Definition)
	if err != nil {
		panic(err)
	}
	defer node.Close()

	registry := prometheus.NewRegistry() // or prometheus.DefaultRegisterer
	unregister, err := metrics.Register(registry, node)
	if err != nil {
		panic(err)
	}
	defer unregister()

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "troupe_wal_fsync_duration_seconds" {
			for _, label := range family.Metric[0].Label {
				fmt.Println(label.GetName(), label.GetValue())
			}
		}
	}
	// Output:
	// cluster default
	// node n1
}
