package embedded

import (
	"fmt"
	"testing"
)

func TestRouteOnAllAddressesIsDialledWhereItsNodeIs(t *testing.T) {
	for _, c := range []struct{ announced, node, want string }{
		{"nats-route://u:p@0.0.0.0:6222", "n2.example:7000", "nats-route://u:p@n2.example:6222"},
		{"nats-route://u:p@[::]:6222", "[2001:db8::2]:7000", "nats-route://u:p@[2001:db8::2]:6222"},
		{"nats-route://u:p@192.0.2.2:6222", "n2.example:7000", "nats-route://u:p@192.0.2.2:6222"},
		{"", "n2.example:7000", "<nil>"},
	} {
		if got := fmt.Sprint(dialable(c.announced, c.node)); got != c.want {
			t.Errorf("%q from %s: got %s, want %s", c.announced, c.node, got, c.want)
		}
	}
}
