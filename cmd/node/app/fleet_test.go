package app_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/testenv"
)

// fleet is serve processes that come and go as an operator says.
type fleet struct {
	t         *testing.T
	root      string
	addresses map[string]string   // for peers, by id
	flags     map[string][]string // of the last start, by id
	launch    func(id string, flags []string) *local.Node

	mu      sync.Mutex
	running map[string]*local.Node
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, root: t.TempDir(), addresses: map[string]string{}, flags: map[string][]string{}, running: map[string]*local.Node{}}
	f.launch = func(id string, flags []string) *local.Node {
		return serve(t, append([]string{"--listen", f.address(id)}, flags...)...)
	}
	return f
}

var trio = []string{"n1", "n2", "n3"}

func startTrio(t *testing.T) *fleet {
	f := newFleet(t)
	f.startAsPeers(trio...)
	f.settle(trio...)
	return f
}

func (f *fleet) dir(id string) string { return filepath.Join(f.root, id) }

func (f *fleet) address(id string) string {
	if f.addresses[id] == "" {
		address, err := local.ReserveAddress()
		check(f.t, err)
		f.addresses[id] = address
	}
	return f.addresses[id]
}

func (f *fleet) start(id string, flags ...string) {
	f.t.Helper()
	f.flags[id] = flags
	node := f.launch(id, append([]string{"--id", id, "--data", f.dir(id)}, flags...))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running[id] = node
}

func (f *fleet) restart(id string) { f.start(id, f.flags[id]...) }

func (f *fleet) startAsPeers(ids ...string) {
	var peers []string
	for _, id := range ids {
		peers = append(peers, id+"="+f.address(id))
	}
	for _, id := range ids {
		f.start(id, "--peers", strings.Join(peers, ","))
	}
}

func (f *fleet) join(through string, ids ...string) {
	for _, id := range ids {
		f.start(id, "--join", f.address(through))
	}
}

// withdraw gives a node no more calls, and returns it to be stopped.
func (f *fleet) withdraw(id string) *local.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.running, id)
	return f.running[id]
}

func (f *fleet) kill(ids ...string) {
	for _, id := range ids {
		f.withdraw(id).Kill()
	}
}

func (f *fleet) node(id string) *local.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.running[id]
}

func (f *fleet) nodes() []*local.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.running), func(a, b *local.Node) int { return strings.Compare(a.ID, b.ID) })
}

// settle waits until the cluster is these nodes, where they now listen, and each
// of them finds that every group is led and at rest.
func (f *fleet) settle(ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		testenv.Eventually(f.t, func() error { return f.unsettled(f.t.Context(), f.node(id), ids) })
	}
}

func (f *fleet) unsettled(ctx context.Context, node *local.Node, ids []string) error {
	if err := node.Client.Ready(ctx); err != nil {
		return fmt.Errorf("%s: %w", node.ID, err)
	}
	admin := node.Client.Admin(0)
	members, err := admin.Nodes(ctx)
	if !slices.EqualFunc(members, ids, func(n groups.NodeStatus, id string) bool {
		return n.ID == id && n.Reachable && n.Address == f.addresses[id]
	}) {
		return errors.Join(err, fmt.Errorf("%s lists %+v", node.ID, members))
	}
	placed, err := admin.Members(ctx, httpapi.AllGroups)
	if slices.ContainsFunc(placed, func(g groups.GroupMembers) bool { return g.Moving || g.Leader == "" }) {
		return fmt.Errorf("%s lists %+v", node.ID, placed)
	}
	return err
}

// rows runs a command that prints a table, as a program would.
func rows[Row any](t *testing.T, node *local.Node, args ...string) (all []Row) {
	t.Helper()
	check(t, json.Unmarshal([]byte(call(t, node, append(args, "--json")...)), &all))
	return all
}
