package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors/kv"
)

const (
	demoGroup  = "kv"
	demoWrites = 100
	// demoPatience is used up only by a demo that fails.
	demoPatience = time.Minute
)

type demoCommand struct{}

func (demoCommand) Run(ctx context.Context, p Program) (err error) {
	// Neither a closed terminal nor a closed pipe may skip the cleaning up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, demoPatience)
	defer cancel()

	dir, err := os.MkdirTemp("", "troupe-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cluster, err := local.NewCluster(dir, 3)
	if err != nil {
		return err
	}
	defer cluster.Kill()

	d := &demo{out: p.Stdout, cluster: cluster, shown: map[string]bool{}}
	d.say("Starting three nodes, each a process with its own directory in %s", printable(dir))
	if err := d.tell(ctx); err != nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			return errors.New("the demo was interrupted")
		}
		return err
	}
	d.say("\nNo write was lost. To run a node of your own: %s serve", printable(p.Name))
	return nil
}

type demo struct {
	out          io.Writer
	cluster      *local.Cluster
	nats         *nats.Conn
	subscription *nats.Subscription
	shown        map[string]bool // a replay repeats events
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) tell(ctx context.Context) error {
	if err := d.cluster.Start(ctx); err != nil {
		return err
	}
	for _, node := range d.cluster.Nodes() {
		d.say("  %s  pid %d  %s  %s", node.ID, node.PID, node.HTTP, node.NATS)
	}
	leader, followers, err := d.cluster.Leader(ctx, demoGroup)
	if err != nil {
		return err
	}

	// The client moves on to the next server if an election makes its own the victim.
	servers := strings.Join([]string{followers[0].NATS, followers[1].NATS, leader.NATS}, ",")
	if d.nats, err = nats.Connect(servers, nats.DontRandomize()); err != nil {
		return err
	}
	defer d.nats.Close()
	if d.subscription, err = d.nats.SubscribeSync(bridge.EventSubject(groups.DefaultCluster, demoGroup, "*")); err != nil {
		return err
	}
	d.say("\nAn ordinary NATS client on %s subscribes to %s and learns who leads:", followers[0].ID, d.subscription.Subject)
	if err := d.hearElection(ctx, d.cluster.Nodes(), ""); err != nil {
		return err
	}

	d.say("\nWriting %d keys through %s, a follower.", demoWrites, followers[0].ID)
	if err := d.writeAll(ctx, followers[0]); err != nil {
		return err
	}

	if leader, followers, err = d.cluster.Leader(ctx, demoGroup); err != nil {
		return err
	}
	d.say("\nKilling the leader, %s, with SIGKILL. The NATS client hears:", leader.ID)
	leader.Kill()
	if err := d.hearElection(ctx, followers, leader.ID); err != nil {
		return err
	}

	d.say("\nReading every key back from the survivors.")
	for _, survivor := range followers {
		if err := d.readAll(ctx, survivor); err != nil {
			return err
		}
	}
	return nil
}

// hearElection prints RaftEvents until each node has named a leader that is not the dead one.
func (d *demo) hearElection(ctx context.Context, nodes []*local.Node, dead string) error {
	unheard := map[string]bool{}
	for _, node := range nodes {
		unheard[node.ID] = true
	}
	for len(unheard) > 0 && ctx.Err() == nil {
		message, err := d.subscription.NextMsg(100 * time.Millisecond)
		if errors.Is(err, nats.ErrTimeout) {
			// NATS keeps nothing for a late subscriber, but a node repeats itself on request.
			for id := range unheard {
				_ = d.nats.Publish(bridge.ReplaySubject(groups.DefaultCluster, id), nil) // The next silence asks again.
			}
			continue
		}
		if err != nil {
			return err
		}
		var event events.RaftEvent
		if err := json.Unmarshal(message.Data, &event); err != nil {
			return err
		}
		if line := describe(event); !d.shown[line] && event.Kind != events.MembersChanged {
			d.shown[line] = true
			d.say("  %s", line)
		}
		if event.Kind != events.MembersChanged && event.Leader != "" && event.Leader != dead {
			delete(unheard, event.Node)
		}
	}
	return context.Cause(ctx)
}

func demoItem(i int) (key, value string) { return "square-" + strconv.Itoa(i), strconv.Itoa(i * i) }

func (d *demo) writeAll(ctx context.Context, node *local.Node) error {
	for i := range demoWrites {
		key, value := demoItem(i)
		data := fmt.Appendf(nil, `{"key":%q,"value":%s}`, key, value)
		if _, err := node.Client.Write(ctx, &actors.Write{Group: demoGroup, Op: kv.Put.Name(), Data: data}); err != nil {
			return err
		}
	}
	d.say("  all %d are acknowledged, so each is on the disks of a majority", demoWrites)
	return nil
}

func (d *demo) readAll(ctx context.Context, node *local.Node) error {
	for i := range demoWrites {
		key, want := demoItem(i)
		data, err := node.Client.Read(ctx, &actors.Read{Group: demoGroup, Op: kv.Get.Name(), Data: fmt.Appendf(nil, `{"key":%q}`, key)})
		if err != nil {
			return err
		}
		if got, err := kv.Get.Decode(data); err != nil || string(got.Value) != want {
			return fmt.Errorf("%s answers %s for %s, whose value is %s", node.ID, data, key, want)
		}
	}
	d.say("  %s has all %d, with the right values", node.ID, demoWrites)
	return nil
}
