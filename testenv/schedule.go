package testenv

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe"
)

const (
	minNodes = 3
	maxNodes = 5
)

// mischief is all that a schedule does to a cluster, with the weight of each.
var mischief = []struct {
	weight int
	do     func(*trial)
}{
	{4, (*trial).partition}, {2, (*trial).cutOneWay}, {2, (*trial).bridge}, {2, (*trial).depose},
	{2, (*trial).delay}, {3, (*trial).garble}, {2, (*trial).resetConnections},
	{2, (*trial).pause}, {1, (*trial).setClock},
	{1, (*trial).restart}, {2, (*trial).crash}, {3, (*trial).losePower}, {3, (*trial).blackOut},
	{1, (*trial).stallDisk}, {1, (*trial).slowDisk}, {2, (*trial).failDisk}, {2, (*trial).fillDisk},
	{2, (*trial).destroy},
	{2, (*trial).snapshot}, {3, (*trial).transfer}, {3, (*trial).setMembers}, {2, (*trial).resize},
	{2, (*trial).burst},
}

// round does a few things that overlap, and then mostly mends them.
func (r *trial) round() {
	var weighted []func(*trial)
	for _, m := range mischief {
		weighted = append(weighted, slices.Repeat([]func(*trial){m.do}, m.weight)...)
	}
	plan := rand.New(rand.NewPCG(r.seed, uint64(r.rounds)+1))
	r.rounds++
	for range 1 + plan.IntN(3) {
		// What one step draws may depend on who leads. That must not change the next.
		r.random = rand.New(rand.NewPCG(plan.Uint64(), 0))
		pick(plan, weighted...)(r)
		r.dwell(60 * time.Millisecond)
	}
	r.dwell(500 * time.Millisecond)
	if plan.IntN(4) == 0 {
		r.clients.outlast()
	}
	if plan.IntN(4) > 0 {
		r.mend()
		if plan.IntN(3) > 0 { // Otherwise the next faults strike while it recovers.
			r.awaitService()
		}
	}
}

// dwell gives what was done up to this long to take effect.
func (r *trial) dwell(most time.Duration) { time.Sleep(r.upTo(most)) }

func (r *trial) upTo(most time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(most))).Round(time.Microsecond)
}

// victim is a member, and more often than not the leader of some group.
func (r *trial) victim() string {
	id, group := pick(r.random, r.members...), pick(r.random, r.targets...)
	if r.random.IntN(3) > 0 {
		for _, node := range r.Nodes() {
			if node.IsLeader(group) {
				return node.ID()
			}
		}
	}
	return id
}

// some returns count members, of which the first is a victim.
func (r *trial) some(count int) []string {
	first := r.victim()
	others := slices.DeleteFunc(slices.Clone(r.members), func(id string) bool { return id == first })
	r.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return append([]string{first}, others[:min(count-1, len(others))]...)
}

// victims is mostly one member, and now and then any number of them.
func (r *trial) victims() []string { return r.some(pick(r.random, 1, 1, 1, 2, maxNodes)) }

// links applies a fault to some of the links from and to the victims.
func (r *trial) links(fault func(from, to string)) (description string) {
	victims := r.victims()
	out, in := true, true
	if r.random.IntN(2) == 0 {
		out = r.random.IntN(2) == 0
		in = !out
	}
	for _, from := range r.members {
		for _, to := range r.members {
			if out && slices.Contains(victims, from) || in && slices.Contains(victims, to) {
				fault(from, to)
			}
		}
	}
	return fmt.Sprintf("%v (outward %v, inward %v)", victims, out, in)
}

func (r *trial) partition() {
	side := r.some(1 + r.random.IntN(len(r.members)/2))
	r.note("partition %v", side)
	r.Partition(side...)
}

// depose cuts off the leader that is slowest to notice, while its clients go on reading.
func (r *trial) depose() {
	id := slices.MaxFunc(r.some(maxNodes), func(a, b string) int { return cmp.Compare(r.timeouts[a], r.timeouts[b]) })
	r.moveLeaders(id)
	r.errands.Wait()
	r.dwell(200 * time.Millisecond)
	r.note("partition [%s]", id)
	r.Partition(id)
	time.Sleep(r.timeouts[id])
}

func (r *trial) cutOneWay() {
	if pair := r.some(2); r.random.IntN(2) == 0 {
		r.random.Shuffle(2, func(i, j int) { pair[i], pair[j] = pair[j], pair[i] })
		r.note("cut from %s to %s", pair[0], pair[1])
		r.Cut(pair[0], pair[1])
	} else {
		r.note("cut %s", r.links(r.Cut))
	}
}

func (r *trial) bridge() {
	ids := r.some(1 + len(r.members)/2)
	side, bridge := ids[:len(ids)-1], ids[len(ids)-1]
	r.note("partition %v, with %s as a bridge", side, bridge)
	r.Bridge(bridge, side...)
}

func (r *trial) delay() {
	delay, jitter := r.upTo(pick(r.random, 10*time.Millisecond, 200*time.Millisecond)), r.upTo(50*time.Millisecond)
	r.note("delay by %v+%v %s", delay, jitter, r.links(func(from, to string) { r.Delay(from, to, delay, jitter) }))
}

func (r *trial) garble() {
	chance, name, fault := pick(r.random, 0.01, 0.05, 0.2), "lose", r.Lose
	if r.random.IntN(2) == 0 {
		name, fault = "duplicate", r.Duplicate
	}
	r.note("%s %v of the writes of %s", name, chance, r.links(func(from, to string) { fault(from, to, chance) }))
}

// resetConnections holds the replies back first, so that calls are cut off in the middle.
func (r *trial) resetConnections() {
	id := r.victim()
	r.note("reset the connections of %s, again and again", id)
	for _, peer := range r.members {
		r.Delay(id, peer, 2*time.Millisecond, 0)
	}
	for range 5 {
		r.dwell(60 * time.Millisecond)
		r.ResetConnections(id)
	}
}

// each does one thing to each of the victims.
func (r *trial) each(what string, fault func(id string)) {
	ids := r.victims()
	r.note("%s %v", what, ids)
	for _, id := range ids {
		fault(id)
	}
}

func (r *trial) pause()     { r.each("pause", r.Pause) }
func (r *trial) stallDisk() { r.each("stall the disk of", r.StallDisk) }
func (r *trial) failDisk()  { r.each("fail the fsyncs of", r.FailDisk) }

func (r *trial) slowDisk() {
	latency := r.upTo(60 * time.Millisecond)
	r.each(fmt.Sprintf("add %v to the fsyncs of", latency), func(id string) { r.SlowDisk(id, latency) })
}

func (r *trial) fillDisk() {
	free := pick[int64](r.random, 0, 1000, 20_000)
	r.each(fmt.Sprintf("leave %d bytes free on", free), func(id string) { r.FillDisk(id, free) })
}

func (r *trial) setClock() {
	offset := pick[time.Duration](r.random, 1, -1) * pick(r.random, time.Second, time.Minute, 1000*time.Hour)
	r.each(fmt.Sprintf("set %v ahead the clock of", offset), func(id string) { r.SetClock(id, offset) })
}

func (r *trial) restart() { r.each("stop", r.Stop) }

// crash starts some of the nodes again at once, under the faults that they had.
func (r *trial) crash() {
	ids := r.victims()
	r.note("crash %v", ids)
	r.Crash(ids...)
	r.kills++
	r.revive(ids[:r.random.IntN(len(ids)+1)]...)
}

func (r *trial) losePower() {
	ids := r.victims()
	r.cutPower(ids)
	r.revive(ids[:r.random.IntN(len(ids)+1)]...)
}

func (r *trial) cutPower(ids []string) {
	chance := pick(r.random, 0, 0, 0.5, 0.5, 0.9)
	r.note("cut the power of %v; what is not synced survives by a chance of %v", ids, chance)
	r.PowerLoss(chance, ids...)
	r.kills++
}

// blackOut cuts all power while a majority's disks are behind, and brings that
// majority back alone: it must have all that was acknowledged.
func (r *trial) blackOut() {
	behind := r.some(1 + len(r.members)/2)
	r.note("stall the disk of %v", behind)
	for _, id := range behind {
		r.StallDisk(id)
	}
	r.dwell(100 * time.Millisecond)
	r.cutPower(r.members)
	r.note("heal")
	r.Heal()
	r.revive(behind...)
	r.dwell(time.Second)
}

// destroy loses or damages one node's data. A majority can do without that only
// if it has recovered from the last time.
func (r *trial) destroy() {
	if !r.settle() {
		return
	}
	id, what := r.victim(), pick(r.random, "", "wal", "wal", "snapshots", "snapshots", "raft.db")
	if what == "snapshots" && len(r.invariants) > 0 {
		// A journal shares its tables with its snapshots, and might meet the damage only after later harm to others.
		what += "/" + pick(r.random, r.groups...) + "/"
	}
	r.kills++
	if r.harmed = id; what == "" || what == "raft.db" {
		r.Stop(id) // Damage to a file that is mapped into memory could crash the test.
	}
	if what == "" {
		r.wipe(id)
	} else if where, err := r.FlipBit(id, what, r.random); err == nil {
		r.note("flip a bit of %s on %s, and restart it", where, id)
		r.dwell(200 * time.Millisecond)
	}
	r.Stop(id)
	r.revive(id)
}

func (r *trial) wipe(id string) {
	r.note("wipe %s", id)
	if err := os.RemoveAll(r.Dir(id)); err != nil {
		r.t.Fatal(err)
	}
}

// maintain asks any node for something, and does not wait: under faults it may
// be refused, or be left half done.
func (r *trial) maintain(what string, request func(context.Context, *troupe.Node) error) {
	nodes := r.staying()
	if len(nodes) == 0 {
		return
	}
	node := pick(r.random, nodes...)
	r.note("ask %s to %s", node.ID(), what)
	r.errands.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if err := request(ctx, node); err != nil {
			r.note("(%s: %s)", what, strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	})
}

func (r *trial) snapshot() {
	r.maintain("snapshot and compact every group", func(ctx context.Context, node *troupe.Node) error {
		_, err := node.Admin().Snapshot(ctx, "")
		return err
	})
}

func (r *trial) transfer() { r.moveLeaders(pick(r.random, r.members...)) }

func (r *trial) moveLeaders(to string) {
	r.maintain("have "+to+" lead", func(ctx context.Context, node *troupe.Node) error { return node.Admin().Transfer(ctx, "", to) })
}

// setMembers may leave a group with few voters, or give it back to the balancer.
func (r *trial) setMembers() {
	ids, group := r.some(maxNodes), pick(r.random, r.targets...)
	voters := ids[len(ids)-min(len(ids), pick(r.random, 0, 1, 2, 3, 3, 3, maxNodes)):]
	learners := ids[:min(len(ids)-len(voters), len(voters), r.random.IntN(2))]
	r.maintain(fmt.Sprintf("give %s the voters %v and the learners %v", group, voters, learners), func(ctx context.Context, node *troupe.Node) error {
		return node.Admin().SetMembers(ctx, group, voters, learners)
	})
}

// resize adds or removes a node, unless the last one has yet to come or go.
func (r *trial) resize() {
	switch grow := len(r.members) == minNodes || len(r.members) < maxNodes && r.random.IntN(2) == 0; {
	case r.leaving != "" || r.joining:
	case grow:
		sponsor := pick(r.random, r.members...)
		id := r.addMachine(sponsor)
		r.note("join %s through %s", id, sponsor)
		r.members, r.joining = append(r.members, id), true
		r.revive(id)
	default:
		id := r.victim()
		r.leaving = id
		r.maintain("remove "+id, func(ctx context.Context, node *troupe.Node) error { return node.Admin().Remove(ctx, id) })
	}
}

func (r *trial) burst() {
	if nodes := r.Nodes(); len(nodes) > 0 {
		node := pick(r.random, nodes...)
		r.note("send a burst of commands to %s", node.ID())
		r.clients.burst(node, r.random)
	}
}
