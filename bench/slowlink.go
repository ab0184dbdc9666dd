package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/host"
)

const (
	roundTrip     = 10 * time.Millisecond
	slowLinkRate  = 5000 // writes a second
	linkRoundTrip = "the link's round trip"
)

// dialSlowly gives a connection whose bytes take half of roundTrip each way.
func dialSlowly(ctx context.Context, address string) (net.Conn, error) {
	socket, err := host.DialTCP(ctx, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go delay(socket, far)
	go delay(far, socket)
	return near, nil
}

// delay copies one direction, and hangs up when either end fails.
func delay(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(roundTrip / 2)}
		}
	}()
	timer, err := newAlarm()
	for p := range packets {
		if err == nil {
			err = timer.sleep(time.Until(p.due))
		}
		if err == nil {
			_, err = to.Write(p.data)
		}
		if err != nil {
			return
		}
	}
}

// pingSlowly measures the round trip that dialSlowly really gives.
func pingSlowly(string) (sample, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return sample{}, err
	}
	link, dialErr := dialSlowly(context.Background(), listener.Addr().String())
	if dialErr != nil {
		return sample{}, dialErr
	}
	echo, err := listener.Accept()
	if err != nil {
		return sample{}, err
	}
	go func() { _, _ = io.Copy(echo, echo) }()
	return measureFor(0, *duration, usualLoad(1, 1).prepare().closedLoop(func(_ context.Context, it *item) error {
		_, writeErr := link.Write(it.value)
		_, readErr := io.ReadFull(link, it.value)
		return errors.Join(writeErr, readErr)
	}))
}

func writeOverSlowLinks(dir string) (sample, error) {
	t, err := foundTroupe(dir, tableSchema.definition, troupe.Config{Host: host.Host{Dial: dialSlowly}})
	if err != nil {
		return sample{}, err
	}
	w, leader := usualLoad(1, 1).prepare(), tableSchema.typed(t.nodes[leaderOf(0)])
	return w.verified(w.openLoop(leader.write, time.Second/slowLinkRate), leader)
}

// openLoop starts a call at each interval, whatever has become of the others.
// Latency counts from when a call was due, so that a stall cannot hide.
func (w *workload) openLoop(op operation, interval time.Duration) driver {
	return func(m *meter) error {
		var calls errgroup.Group
		timer, err := newAlarm()
		for due := m.now(); due < m.until && err == nil; due += interval {
			it := w.draw(w.newItem())
			w.items[0], err = it, timer.sleep(due-m.now())
			calls.Go(func() error {
				defer m.record(due)
				return op(context.Background(), it)
			})
		}
		return errors.Join(err, calls.Wait())
	}
}
