// Package host is what a node takes from its machine: files, clocks and
// connections. Fault tests put their own in place of the real ones.
package host

import (
	"context"
	"net"
	"time"
)

// Host bundles the seams. A nil field stands for the real thing.
type Host struct {
	FS    FS
	Clock Clock
	Dial  Dialer
}

// OrReal fills the nil fields of h.
func (h Host) OrReal() Host {
	if h.FS == nil {
		h.FS = OS{}
	}
	if h.Clock == nil {
		h.Clock = SystemClock{}
	}
	if h.Dial == nil {
		h.Dial = DialTCP
	}
	return h
}

// Clock tells the two times that can affect a result. Timers that only pace
// work use package time.
type Clock interface {
	// Wall is the time of day. It may jump.
	Wall() time.Time
	// Monotonic counts up from an arbitrary moment.
	Monotonic() time.Duration
}

// SystemClock is the machine's own Clock.
type SystemClock struct{}

var processStart = time.Now()

// Wall implements Clock.
func (SystemClock) Wall() time.Time { return time.Now().UTC() }

// Monotonic implements Clock.
func (SystemClock) Monotonic() time.Duration { return time.Since(processStart) }

// Dialer connects to a peer's HOST:PORT.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// DialTCP is the real Dialer. It resolves names at each call.
func DialTCP(ctx context.Context, address string) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", address)
}
