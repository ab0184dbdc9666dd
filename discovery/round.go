package discovery

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// maxSurveys is the most services that a round reads at once.
const maxSurveys = 16

var errDeposed = errors.New("this node no longer leads the persistent instances")

// streaks counts the results in a row that went against a registration's health. It
// is by revision, so any write to an instance starts its count again.
type streaks map[uint64]int

// round checks every persistent instance once.
type round struct {
	node     *troupe.Node
	switches naming.Switches
	earlier  streaks
	checks   errgroup.Group
	busy     atomic.Bool

	mu      sync.Mutex
	streaks streaks
}

func (r *round) run(ctx context.Context, maxChecks int) error {
	// A stale read might miss that a cluster is not to be checked.
	strict := &reading{node: r.node}
	services, err := readServices(ctx, strict, naming.PersistentServices, naming.Scope{AllNamespaces: true})
	if err != nil {
		return err
	}
	r.checks.SetLimit(maxChecks)
	surveys, surveying := errgroup.WithContext(ctx)
	surveys.SetLimit(maxSurveys)
	for _, service := range services {
		surveys.Go(func() error {
			return r.survey(surveying, strict, service, func(instance naming.Registration, checker naming.Checker) {
				r.busy.Store(true)
				r.checks.Go(func() error { return r.check(ctx, service, instance, checker) })
			})
		})
	}
	return errors.Join(surveys.Wait(), r.checks.Wait())
}

// survey gives check each of a service's instances that has a checker.
func (r *round) survey(ctx context.Context, strict *reading, service naming.Service, check func(naming.Registration, naming.Checker)) error {
	// Instances come first, so that a checker which was set before one registered is seen.
	instances, err := readRows(ctx, strict, naming.ListPersistent, service)
	if err != nil {
		return err
	}
	described, err := read(ctx, strict, naming.GetService, service)
	if err != nil {
		return err
	}
	for _, instance := range instances {
		if ctx.Err() != nil || !r.node.IsLeader(naming.PersistentGroup) {
			return errDeposed
		}
		if checker := described.Value.Clusters[instance.Cluster].Checker; checker.Type != naming.CheckNone {
			check(instance, checker)
		}
	}
	return nil
}

func (r *round) check(ctx context.Context, service naming.Service, instance naming.Registration, checker naming.Checker) error {
	failure := probe(ctx, instance.Address, checker, r.switches.CheckTimeout)
	if ctx.Err() != nil || isOurOwn(failure) {
		return failure
	}
	healthy := failure == nil
	if healthy == instance.Healthy || r.extendStreak(instance.Revision) < r.switches.CheckTimes {
		return nil
	}
	name := naming.InstanceName{Service: service, Address: instance.Address}
	switch _, err := troupe.Write(ctx, r.node, naming.SetHealth, naming.HealthRequest{InstanceName: name, Healthy: healthy, Revision: instance.Revision}); {
	case errors.Is(err, processors.Rejected): // It was deleted or written while it was being checked.
	case err != nil:
		return err
	case healthy:
		r.node.Logger().Info("an instance is healthy", "instance", name.String())
	default:
		r.node.Logger().Info("an instance is unhealthy", "instance", name.String(), "error", failure)
	}
	return nil
}

func (r *round) extendStreak(revision uint64) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.streaks[revision] = r.earlier[revision] + 1
	return r.streaks[revision]
}
