package compat

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

// stop ends the very node that the client is on. The door goes too, lest it lead
// to whatever takes the node's port.
func (all doors) stop(t *testing.T, signal os.Signal) (stopped *local.Node) {
	t.Helper()
	d := all.awaitOnly(t)
	check(t, d.listener.Close())
	if err := d.node.Stop(signal); signal != os.Kill {
		check(t, err)
	}
	return d.node
}

func (all doors) wantMovedFrom(t *testing.T, stopped *local.Node) {
	t.Helper()
	if all.awaitOnly(t).node == stopped {
		t.Errorf("the client is still on %s", stopped.ID)
	}
}

func TestAListenerOutlivesItsNode(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	doors := doorsTo(t, cluster.Nodes())
	client := configClient(t, "", doors.servers())
	heard := listenTo(t, client, "limit")
	succeed(t, client.PublishConfig, file("limit", "before"))
	heard.awaitLast(t, "before")

	killed := doors.stop(t, os.Kill)
	writer := configClient(t, "", serversOf(cluster.Nodes()...))
	for _, content := range []string{"during", "after"} {
		succeed(t, writer.PublishConfig, file("limit", content))
		heard.awaitLast(t, content)
	}
	doors.wantMovedFrom(t, killed)
}

func TestASubscriptionOutlivesItsNode(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	doors := doorsTo(t, cluster.Nodes())
	client := namingClient(t, "", doors.servers())
	heard, _ := subscribe(t, client, service)
	succeed(t, client.RegisterInstance, provider(t, "a", false))
	heard.awaitLast(t, "a")

	killed := doors.stop(t, os.Kill)
	owner := namingClient(t, "", serversOf(cluster.Nodes()...))
	succeed(t, owner.RegisterInstance, provider(t, "b", true))
	heard.awaitLast(t, "a b")
	succeed(t, owner.RegisterInstance, provider(t, "c", false))
	heard.awaitLast(t, "a b c")
	doors.wantMovedFrom(t, killed)
}

func TestEphemeralInstancesOutliveTheirNode(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			cluster := startCluster(t)
			doors := doorsTo(t, cluster.Nodes())
			owner := namingClient(t, "", doors.servers())
			a := provider(t, "a", true)
			succeed(t, owner.BatchRegisterInstance, batch(a, provider(t, "b", true)))

			home := doors.awaitOnly(t).node
			others := slices.DeleteFunc(cluster.Nodes(), func(n *local.Node) bool { return n == home })
			user := namingClient(t, "", serversOf(others...))
			heard, _ := subscribe(t, user, service)
			heard.awaitLast(t, "a b")
			before, first := len(heard.all()), awaitLease(t, others[0], a, "")

			if doors.stop(t, signal) != home {
				t.Fatal("the client moved by itself")
			}
			// The old lease would show the instances for a while even if the client did nothing.
			awaitLease(t, others[0], a, first)
			doors.wantMovedFrom(t, home)
			succeed(t, user.RegisterInstance, provider(t, "c", true))
			heard.awaitLast(t, "a b c")
			if views := heard.all()[before:]; slices.ContainsFunc(views, func(view string) bool { return !strings.HasPrefix(view, "a b") }) {
				t.Errorf("a subscriber saw a gap: %q", views)
			}
		})
	}
}

// awaitLease returns the lease that an instance is bound to, once that is not the old one.
func awaitLease(t *testing.T, node *local.Node, p vo.RegisterInstanceParam, old string) (lease string) {
	t.Helper()
	query, err := naming.GetEphemeral.Encode(naming.InstanceName{
		Service: naming.Service{Group: p.GroupName, Name: p.ServiceName}, Address: naming.Address{IP: p.Ip, Port: int(p.Port)},
	})
	check(t, err)
	testenv.Eventually(t, func() error {
		answer, err := node.Client.Read(t.Context(), &actors.Read{Group: naming.EphemeralGroup, Op: naming.GetEphemeral.Name(), Data: query})
		if err != nil {
			return err
		}
		found, err := naming.GetEphemeral.Decode(answer)
		if lease = found.Value.Lease; err == nil && (lease == "" || lease == old) {
			err = errors.New("the instance has no new lease")
		}
		return err
	})
	return lease
}
