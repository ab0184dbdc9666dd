package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestTransferToALaggingNodeIsCutShort(t *testing.T) {
	t.Parallel()
	tap := newWiretap()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
		if tap.attach(c); c.ID != "n1" {
			c.ElectionTimeout = steady // Only n1 stands uninvited.
		}
	}})
	first, lagging := c.Node("n1"), c.Node("n2")
	succeeds(t, first.Admin().Transfer(within(t, 30*time.Second), "", "n1"))
	c.Settle()
	sum := add(t, lagging, 1)

	// Its caller gives up.
	c.StallDisk("n2")
	testenv.Eventually(t, func() error {
		for range 3 {
			sum++
			equal(t, "sum", add(t, first, 1), sum)
		}
		err := first.Admin().Transfer(within(t, 400*time.Millisecond), "kv", "n2")
		if !errors.Is(err, processors.Unknown) || !strings.Contains(err.Error(), "n2 has not caught up") {
			return fmt.Errorf("the transfer did not wait for n2: %w", err)
		}
		return nil
	})
	equal(t, "sum after an abandoned transfer", add(t, first, 1), sum+1)

	// The leader loses its quorum while it keeps asking how far n2 has come.
	tap.take("n2", transport.Probe)
	probes := 0
	giveUp := begin(t, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, first.Admin().Transfer(ctx, "kv", "n2")
	})
	testenv.Eventually(t, func() error {
		if probes += tap.take("n2", transport.Probe); probes < 20 {
			return errors.New("the transfer has not begun")
		}
		return nil
	})
	term := group(first, "kv").Term
	c.Stop("n3")
	c.Event(func(e events.RaftEvent) bool { return eventOf(events.LeaderStop, "kv", "n1")(e) && e.Term >= term })
	fails(t, giveUp(), processors.Unknown, "not finished")

	c.Heal()
	c.Event(func(e events.RaftEvent) bool { return eventOf(events.LeaderStart, "kv", "n1")(e) && e.Term > term })
	equal(t, "sum under the first leader again", add(t, first, 1), sum+2)
	succeeds(t, first.Admin().Transfer(within(t, 30*time.Second), "kv", "n2"))
	c.Event(func(e events.RaftEvent) bool { return eventOf(events.LeaderStart, "kv", "n2")(e) && e.Term > term })
	equal(t, "sum under its successor", add(t, lagging, 1), sum+3)
}
