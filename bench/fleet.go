package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/troupe/troupe/internal/cli/local"
)

// fleet is a cluster of one group, with a process for each node.
type fleet struct {
	leader, follower client
	// These send SIGKILL, and wait.
	killLeader, killAll func()
}

// launcher sets killAll even if it fails.
type launcher func(dir string, f *fleet) error

func (launch launcher) enter(system, name string, do func(fleet) (sample, error)) entrant {
	return entrant{system: system, name: name, run: func(dir string) (sample, error) {
		f := fleet{killAll: func() {}}
		err := launch(dir, &f)
		defer f.killAll()
		if err != nil {
			return sample{}, err
		}
		return do(f)
	}}
}

var (
	troupeOverNATS = troupeFleet(func(node *local.Node) (client, error) { return byNATS(node.NATS, access{}) })
	troupeOverHTTP = troupeFleet(func(node *local.Node) (client, error) { return byHTTP(node.HTTP, access{}), nil })
	etcdOverGRPC   = launcher(etcdFleet)
)

func troupeFleet(connect func(*local.Node) (client, error)) launcher {
	return func(dir string, f *fleet) error {
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		nodes, err := local.NewCluster(dir, replicas)
		if err != nil {
			return err
		}
		f.killAll = nodes.Kill
		if err := nodes.Start(ctx); err != nil {
			return err
		}
		// Left to itself, the cluster may move its first leader in the middle of a run.
		if err := nodes.Nodes()[0].Client.Admin(startTimeout).Transfer(ctx, "kv", nodeID(0)); err != nil {
			return err
		}
		leader, followers, err := nodes.Leader(ctx, "kv")
		if err != nil {
			return err
		}
		f.killLeader = leader.Kill
		if f.leader, err = connect(leader); err == nil {
			f.follower, err = connect(followers[0])
		}
		return err
	}
}

func etcdFleet(dir string, f *fleet) error {
	peers, peersErr := reserveAddresses()
	addresses, err := reserveAddresses()
	if err := errors.Join(peersErr, err); err != nil {
		return err
	}
	var processes []*exec.Cmd
	kill := func(processes ...*exec.Cmd) {
		for _, p := range processes {
			_, _ = p.Process.Kill(), p.Wait()
		}
	}
	f.killAll = func() { kill(processes...) }
	var members [replicas]*clientv3.Client
	for node, address := range addresses {
		process, err := local.Command(slices.Concat([]string{etcdCommand, dir, strconv.Itoa(node), address}, peers[:])...)
		if err != nil {
			return err
		}
		process.Stderr = os.Stderr
		if err := process.Start(); err != nil {
			return err
		}
		processes = append(processes, process)
	}
	for node, address := range addresses {
		if err := awaitListener(address); err != nil { // gRPC would back off for a second.
			return err
		}
		if members[node], err = clientv3.New(clientv3.Config{Endpoints: []string{address}}); err != nil {
			return err
		}
	}
	leader, err := etcdLeader(members)
	f.leader, f.follower = etcdClient(members[leader]), etcdClient(members[(leader+1)%replicas])
	f.killLeader = func() { kill(processes[leader]) }
	return err
}

// failover times from killing the leader to the first write that a follower
// acknowledges. A new write starts every 5 ms, so no client's timeout is in the figure.
func failover(f fleet) (sample, error) {
	w := usualLoad(1, 1).prepare()
	// The length varies so that the kill keeps no step with the heartbeats.
	if _, err := measureFor(0, 300*time.Millisecond+rand.N(200*time.Millisecond), w.closedLoop(f.follower.write)); err != nil {
		return sample{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	acknowledged := make(chan *item)
	killed := time.Now()
	f.killLeader()
	for tick := time.Tick(5 * time.Millisecond); ; {
		go func() {
			if it := w.draw(w.newItem()); f.follower.write(ctx, it) == nil {
				acknowledged <- it
			}
		}()
		select {
		case it := <-acknowledged:
			got := sample{Values: map[metric]float64{elapsed: time.Since(killed).Seconds()}}
			return got, errors.Join(f.follower.read(ctx, it), w.readBack(f.follower.read))
		case <-ctx.Done():
			return sample{}, errors.New("no write was acknowledged after the kill")
		case <-tick:
		}
	}
}
