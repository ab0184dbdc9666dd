package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/faults"
	"github.com/troupe/troupe/processors"
)

// serviceBound is how soon after its faults end a cluster must take writes and
// reads through every node again. It allows for a restart's longest backoff.
const serviceBound = 15 * time.Second

// await waits until check returns nil. It ends the test if a violation has been
// found, or after bound. A real disk or scheduler that lags is a fault too, so the
// time starts anew after each of their hiccups, though not for ever.
func (r *trial) await(what string, bound time.Duration, check func() error) {
	r.t.Helper()
	began, hiccups := time.Now(), r.hiccups()
	for calm := began; len(r.violations.list()) == 0; {
		err := check()
		if err == nil {
			return
		}
		slept := time.Now()
		time.Sleep(10 * time.Millisecond)
		if now := r.hiccups(); (now != hiccups || time.Since(slept) > faults.Hiccup) && time.Since(began) < overtime {
			calm, hiccups = time.Now(), now
		}
		if time.Since(calm) > bound {
			r.violations.add("stuck: %v after the faults ended, %s: %v", time.Since(r.mended).Round(time.Second), what, err)
		}
	}
	r.t.FailNow()
}

func (r *trial) hiccups() (count int) {
	for _, m := range r.machines {
		count += m.disk.Hiccups()
	}
	return count
}

// revive starts those of the nodes that are stopped and can start.
func (r *trial) revive(ids ...string) {
	for _, id := range ids {
		if r.Node(id) != nil {
			continue
		}
		r.note("start %s", id)
		if _, refusal := r.TryStart(id); refusal != nil {
			r.note("(%s: %v)", id, refusal)
			if strings.Contains(refusal.Error(), "damaged") && id != r.harmed {
				r.violations.add("damaged: %s lost only what was not synced, and says: %v", id, refusal)
			}
			if strings.Contains(refusal.Error(), "raft.db") && id == r.harmed {
				r.wipe(id) // as the manual tells an operator to
			}
		}
	}
}

// mend ends all faults, and starts every member.
func (r *trial) mend() {
	r.note("heal")
	r.Heal()
	r.mended = time.Now()
	r.await("a node does not start", serviceBound, func() error {
		if r.revive(r.members...); len(r.Nodes()) < len(r.members) {
			return errors.New("see the schedule")
		}
		return nil
	})
}

// staying returns the running nodes that are not being removed.
func (r *trial) staying() []*troupe.Node {
	return slices.DeleteFunc(r.Nodes(), func(node *troupe.Node) bool { return node.ID() == r.leaving })
}

// awaitService waits until each group has taken a write and answered a read
// through each node.
func (r *trial) awaitService() {
	type way struct {
		node  *troupe.Node
		group string
	}
	var untried []way
	for _, node := range r.staying() {
		for _, group := range r.groups {
			untried = append(untried, way{node, group})
		}
	}
	r.await("service is not back", serviceBound, func() error {
		errs := make([]error, len(untried))
		var trying sync.WaitGroup
		for i, w := range untried {
			random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
			trying.Go(func() {
				errs[i] = errors.Join(r.clients.command(w.node, w.group, random), r.clients.query(w.node, w.group, positionQuery, groups.Linearizable).err)
			})
		}
		trying.Wait()
		var failed []way
		for i, err := range errs {
			if err != nil {
				failed = append(failed, untried[i])
			}
		}
		untried = failed
		return cmp.Or(errs...)
	})
	r.slowestRecovery = max(r.slowestRecovery, time.Since(r.mended))
}

// settle mends the cluster, and waits until every change of members is over and
// every replica has caught up. It reports whether each group can spare a voter.
func (r *trial) settle() (redundant bool) {
	r.mend()
	r.errands.Wait()
	r.awaitService()
	if r.leaving != "" {
		r.await(r.leaving+" has not been removed", patience, r.finishRemoval)
	}
	admin := r.Nodes()[0].Admin()
	var placements []groups.GroupMembers
	r.await("the groups have not settled", patience, func() (err error) {
		if placements, err = admin.Members(r.t.Context(), ""); err != nil {
			return err
		}
		for _, group := range placements {
			if group.Moving || group.Leader == "" {
				return fmt.Errorf("%+v", group)
			}
		}
		return r.caughtUp(admin, placements)
	})
	if r.harmed != "" {
		// A Durable processor need not read its snapshot, so damage there may lie in wait.
		_, _ = admin.Snapshot(r.t.Context(), "")
	}
	r.checkAlarms()
	r.note("settled")
	r.harmed, r.joining = "", false
	return !slices.ContainsFunc(placements, func(g groups.GroupMembers) bool { return len(g.Voters) < minNodes })
}

func (r *trial) finishRemoval() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), serviceBound)
	defer cancel()
	if err := r.staying()[0].Admin().Remove(ctx, r.leaving); err != nil && !errors.Is(err, processors.NotFound) {
		return err
	}
	r.note("stop %s, which has been removed", r.leaving)
	r.Stop(r.leaving)
	r.members = slices.DeleteFunc(r.members, func(id string) bool { return id == r.leaving })
	r.leaving = ""
	return nil
}

// caughtUp returns nil if every replica runs, and has all that was applied before the mending.
func (r *trial) caughtUp(admin groups.Admin, placements []groups.GroupMembers) error {
	for _, group := range placements {
		reports, err := admin.Inspect(r.t.Context(), group.Group)
		if err != nil {
			return err
		}
		steps := r.witness.stepsOf(group.Group)
		for _, report := range reports {
			next := r.witness.positionAt(group.Group, report.Applied)
			if report.Error != "" || report.Leader == "" || next < len(steps) && steps[next].applied.Before(r.mended) {
				return fmt.Errorf("%+v", report)
			}
		}
	}
	return nil
}
