package discovery_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors/naming"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// A provider registers, and a consumer follows the service until the provider leaves.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "discovery")
	must(err)
	defer os.RemoveAll(dir)
	node, err := troupe.Open(ctx, troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}, naming.Definitions...)
	must(err)
	defer node.Close()
	d, err := discovery.Start(node, discovery.Config{})
	must(err)

	pay := naming.Service{Name: "pay"}
	session := d.OpenSession()
	must(session.Register(ctx, pay, naming.NewInstance("127.0.0.1", 8080)))

	for view, err := range d.Follow(ctx, pay, discovery.Filter{HealthyOnly: true, EnabledOnly: true}) {
		must(err)
		if len(view.Instances) == 0 {
			fmt.Println("no one is left")
			break
		}
		fmt.Println(view.Instances[0].HostPort())
		must(session.Close(ctx))
	}
	// Output:
	// 127.0.0.1:8080
	// no one is left
}

func ExampleView_Select() {
	down := naming.NewInstance("127.0.0.1", 8081)
	down.Healthy = false
	view := discovery.View{
		Instances: []discovery.Instance{{Instance: naming.NewInstance("127.0.0.1", 8080)}, {Instance: down}},
		Metadata:  &naming.ServiceMetadata{ProtectThreshold: 0.5},
	}
	view = view.Select(discovery.Filter{HealthyOnly: true})
	fmt.Println(len(view.Instances), view.Protected)
	// Output: 2 true
}
