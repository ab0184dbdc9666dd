//go:build unix

package app_test

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/testenv"
)

const electionTimeout = 500 * time.Millisecond

// fault harms the nodes that it aims at, and returns once it has healed them.
type fault struct {
	name string
	aim  func(*round) []string
	fire func(r *round, victims ...string)
}

var (
	killLeader  = fault{"kill the leader", (*round).leader, outage(syscall.SIGKILL)}
	killAll     = fault{"kill all", (*round).everyone, outage(syscall.SIGKILL)}
	pauseLeader = fault{"pause the leader past an election", (*round).leader, (*round).pauseLong}

	allFaults = []fault{
		killLeader, killAll, pauseLeader,
		{"kill a follower", (*round).follower, outage(syscall.SIGKILL)},
		{"terminate the leader", (*round).leader, outage(syscall.SIGTERM)},
		{"terminate a follower", (*round).follower, outage(syscall.SIGTERM)},
		{"pause a follower past an election", (*round).follower, (*round).pauseLong},
		{"pause briefly", (*round).anyone, (*round).pauseBriefly},
		{"pause the leader, and wake it cut off", (*round).leader, (*round).pauseAndIsolate},
		{"cut off the leader", (*round).leader, (*round).isolate},
		{"cut off a follower", (*round).follower, (*round).isolate},
		{"cut one way", (*round).anyone, (*round).cutOneWay},
		{"cut one link of the leader", (*round).leader, (*round).cutOneLink},
		{"wipe a directory", (*round).anyone, (*round).wipe},
		{"flip a bit in a log", (*round).anyone, flipBit("wal/*.wal", loggedFrames)},
		{"flip a bit in a snapshot", (*round).anyone, flipBit("snapshots/kv/*/*.zip", largestMember)},
		{"snapshot and compact", (*round).everyone, (*round).snapshot},
		{"transfer leadership", (*round).follower, (*round).transfer},
		{"join a node, and remove", (*round).anyone, (*round).replace},
	}
)

func (r *round) everyone() []string { return slices.Clone(r.members) }
func (r *round) anyone() []string   { return []string{r.oneOf(r.members)} }
func (r *round) follower() []string { return []string{r.oneOf(r.others(r.leader()))} }

func (r *round) leader() (leader []string) {
	testenv.Eventually(r.t, func() error {
		placed, err := r.admin().Members(r.t.Context(), "kv")
		if err != nil || !slices.Contains(r.members, placed[0].Leader) {
			return errors.Join(err, fmt.Errorf("kv has no leader: %+v", placed))
		}
		leader = []string{placed[0].Leader}
		return nil
	})
	return leader
}

func (r *round) oneOf(ids []string) string { return ids[r.random.IntN(len(ids))] }

func (r *round) others(ids []string) []string {
	return slices.DeleteFunc(r.everyone(), func(id string) bool { return slices.Contains(ids, id) })
}

func (r *round) admin() httpapi.AdminClient { return r.nodes()[0].Client.Admin(patience) }

// hold lets a fault, or the calm between two, last a while.
func (r *round) hold(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.random.Int64N(int64(most-least))))
}

// outlast returns once the other nodes have taken writes without the victims.
func (r *round) outlast(victims []string) {
	r.clients.awaitService(r.others(victims), overHTTP) // NATS might hand the call to a victim.
}

// excuse frees nodes from answering in time, until its result is called.
func (r *round) excuse(ids []string) func() {
	from := r.clients.now()
	return func() {
		for _, id := range ids {
			r.silences = append(r.silences, span{id, from, r.clients.now()})
		}
	}
}

// end signals nodes all at once, and checks that nothing else has ended them.
func (r *round) end(signal syscall.Signal, ids ...string) {
	defer r.excuse(ids)()
	var nodes []*local.Node
	for _, id := range ids {
		node := r.withdraw(id)
		node.Signal(signal)
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		stuck := time.AfterFunc(patience, node.Kill)
		err := node.Wait()
		stuck.Stop()
		if signal == syscall.SIGKILL && !wasKilled(err) || signal == syscall.SIGTERM && err != nil {
			r.t.Errorf("%s was to be %v, but ended with: %v", node.ID, signal, err)
		}
	}
}

func wasKilled(err error) bool {
	exit, failed := errors.AsType[*exec.ExitError](err)
	return failed && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

func outage(signal syscall.Signal) func(*round, ...string) {
	return func(r *round, victims ...string) {
		defer r.excuse(victims)() // NATS loses messages as its routes come and go.
		r.end(signal, victims...)
		r.hold(0, 4*electionTimeout)
		for _, id := range victims {
			r.restart(id)
		}
	}
}

// pause stops a process until its result is called. Calls to it queue up in its sockets.
func (r *round) pause(victims []string) (resume func()) {
	node, answerAgain := r.node(victims[0]), r.excuse(victims)
	node.Signal(syscall.SIGSTOP)
	return func() {
		node.Signal(syscall.SIGCONT)
		answerAgain()
	}
}

func (r *round) pauseBriefly(victims ...string) {
	defer r.pause(victims)()
	r.hold(electionTimeout/10, electionTimeout)
}

func (r *round) pauseLong(victims ...string) {
	spring := r.clients.ambush(r.node(victims[0]))
	defer r.pause(victims)()
	r.outlast(victims)
	spring()
	r.hold(2*electionTimeout, 3*electionTimeout)
}

// pauseAndIsolate leaves an old leader only its clock to tell that it is deposed.
func (r *round) pauseAndIsolate(victims ...string) {
	defer r.network.sever(victims, r.others(victims))()
	r.pauseLong(victims...)
	r.hold(electionTimeout, 2*electionTimeout)
}

func (r *round) isolate(victims ...string) {
	defer r.network.sever(victims, r.others(victims))()
	r.outlast(victims)
	r.hold(electionTimeout, 2*electionTimeout)
	if _, err := r.node(victims[0]).Client.Read(r.t.Context(), &actors.Read{Group: "kv", Op: "list", Timeout: electionTimeout}); err == nil {
		r.t.Errorf("%s answers a read though it is cut off", victims[0])
	}
}

func (r *round) cutOneWay(victims ...string) {
	from, to := victims, r.others(victims)
	if r.random.IntN(2) == 0 {
		from, to = to, from
	}
	defer r.network.cut(from, to)()
	r.hold(electionTimeout, 6*electionTimeout)
}

func (r *round) cutOneLink(victims ...string) {
	defer r.network.sever(victims, []string{r.oneOf(r.others(victims))})()
	r.hold(electionTimeout, 6*electionTimeout)
}

func (r *round) snapshot(...string) {
	testenv.Eventually(r.t, func() error {
		reports, err := r.admin().Snapshot(r.t.Context(), httpapi.AllGroups)
		for _, report := range reports {
			if report.Error != "" {
				return fmt.Errorf("a snapshot failed: %+v", report)
			}
		}
		return err
	})
}

func (r *round) transfer(heirs ...string) {
	testenv.Eventually(r.t, func() error { return r.admin().Transfer(r.t.Context(), "kv", heirs[0]) })
}

// replace removes its victim, alive or dead, once a new node has joined.
func (r *round) replace(victims ...string) {
	defer r.excuse(victims)()
	r.joined++
	heir := fmt.Sprint("n", len(trio)+r.joined)
	r.join(r.oneOf(r.members), heir)
	r.members = slices.Sorted(slices.Values(append(r.members, heir)))
	r.settle(r.members...)

	dead := r.random.IntN(2) == 0
	if dead {
		r.end(syscall.SIGKILL, victims...)
	}
	check(r.t, r.node(heir).Client.Admin(patience).Remove(r.t.Context(), victims...))
	if !dead {
		r.end(syscall.SIGTERM, victims...)
	}
	r.members = r.others(victims)
	for _, id := range r.members {
		r.flags[id] = []string{"--join", r.address(r.others([]string{id})[0])} // The old flags may name the victim.
	}
	r.settle(r.members...)
}
