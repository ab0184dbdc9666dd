package singleton_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/singleton"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// turn is one call of the work, which lasts until its context ends.
type turn struct {
	ctx   context.Context
	node  string
	token locks.Token
}

type contest struct {
	*testenv.Cluster
	t     *testing.T
	turns chan turn
	ended chan error
}

func hold(t *testing.T, ttl time.Duration) contest {
	t.Parallel()
	c := contest{t: t, turns: make(chan turn, 100), ended: make(chan error, 100)}
	c.Cluster = testenv.Start(t, testenv.Config{Definitions: []processors.Definition{locks.Definition}})
	for _, node := range c.Nodes() {
		go func() {
			c.ended <- singleton.Run(t.Context(), node, singleton.Config{Name: "job", TTL: ttl}, func(ctx context.Context, token locks.Token) error {
				c.turns <- turn{ctx, node.ID(), token}
				<-ctx.Done()
				return ctx.Err()
			})
		}()
	}
	return c
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(time.Minute):
		t.Fatal("nothing has come")
	}
	return value
}

func TestAHolderThatIsCutOffIsCancelledBeforeTheNextBegins(t *testing.T) {
	c := hold(t, 3*time.Second)
	first := receive(t, c.turns)
	c.Partition(first.node)
	second := receive(t, c.turns)
	if cause := context.Cause(first.ctx); !errors.Is(cause, singleton.ErrLost) || second.token <= first.token {
		t.Fatalf("%v began while %v had ended with %v", second, first, cause)
	}
}

func TestChangesOfLeaderDisturbNoHolder(t *testing.T) {
	c := hold(t, time.Hour)
	first := receive(t, c.turns)
	for _, id := range c.IDs() {
		testenv.Eventually(t, func() error { return c.Node(id).Admin().Transfer(t.Context(), locks.Group, id) })
	}
	holder, err := troupe.Read(t.Context(), c.Node("n1"), locks.Get, locks.GetRequest{Name: "job"})
	if err != nil || holder.Token != first.token || holder.Value != first.node || first.ctx.Err() != nil || len(c.turns) > 0 {
		t.Fatalf("%v is now %v, %v", first, holder, err)
	}

	if _, err := troupe.Write(t.Context(), c.Node("n1"), locks.Revoke, locks.LeaseRequest{Lease: holder.Lease}); err != nil {
		t.Fatal(err)
	}
	receive(t, first.ctx.Done())
	second := receive(t, c.turns)
	testenv.Eventually(t, func() error {
		if !c.Logged("a singleton has lost its lock") {
			return errors.New("the loss is not logged")
		}
		return nil
	})
	c.Stop(second.node)
	if err := receive(t, c.ended); err == nil || second.ctx.Err() == nil {
		t.Errorf("a holder outlives its node: %v", err)
	}
}

func TestALeaseThatIsRenewedOutlastsALostQuorum(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: []processors.Definition{locks.Definition}})
	const ttl = 4 * time.Second
	leader := c.Leader(locks.Group)
	lease, err := troupe.Write(t.Context(), leader, locks.Grant, locks.GrantRequest{TTL: locks.TTL(ttl)})
	granted := time.Now()
	c.Partition("n1")
	c.Partition("n2")
	testenv.Eventually(t, func() error {
		if time.Since(granted) < ttl+time.Second {
			return errors.New("the time to live has not passed")
		}
		return err
	})
	c.Heal()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := troupe.Write(ctx, leader, locks.Renew, locks.LeaseRequest{Lease: lease.Lease}); err != nil {
		t.Fatal(err)
	}
}

func TestRunReturnsWhatCannotBeMended(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1})
	run := func(config singleton.Config, want error) {
		t.Helper()
		if err := singleton.Run(t.Context(), c.Node("n1"), config, func(context.Context, locks.Token) error { return os.ErrClosed }); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", config, err, want)
		}
	}
	err := singleton.Run(t.Context(), c.Node("n1"), singleton.Config{Name: "job"}, nil)
	if !errors.Is(err, processors.NotFound) || !strings.Contains(err.Error(), "needs locks.Definition") {
		t.Errorf("with no locks: %v", err)
	}
	if err := c.Node("n1").Register(locks.Definition); err != nil {
		t.Fatal(err)
	}
	run(singleton.Config{}, processors.Invalid)
	run(singleton.Config{Name: "job", TTL: 15}, processors.Invalid)
	run(singleton.Config{Name: "job"}, os.ErrClosed)
}
