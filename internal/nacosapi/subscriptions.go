package nacosapi

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// What one connection may subscribe to: services, lists of clusters for each, and bytes in a list.
const (
	maxSubscribed   = 10_000
	maxClusterLists = 16
	maxClusterList  = 1024
)

// subscriptions are those of one connection.
type subscriptions struct {
	changes *discovery.Subscription

	mu sync.Mutex
	// clusters has the lists as the client wrote them. It keeps a view for each.
	clusters map[naming.Service][]string
}

func newSubscriptions(d *discovery.Discovery) *subscriptions {
	return &subscriptions{changes: d.Subscribe(), clusters: map[naming.Service][]string{}}
}

func (s *subscriptions) add(service naming.Service, clusters string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch lists := s.clusters[service]; {
	case slices.Contains(lists, clusters):
		return nil
	case lists == nil && len(s.clusters) >= maxSubscribed:
		return processors.TooLarge.Errorf("a client may subscribe to %d services", maxSubscribed)
	case len(lists) >= maxClusterLists || len(clusters) > maxClusterList:
		return processors.TooLarge.Errorf("a client may subscribe to a service by %d lists of clusters, each of %d bytes", maxClusterLists, maxClusterList)
	}
	if err := s.changes.Add(service); err != nil {
		return processors.AsError(err, processors.Unavailable)
	}
	s.clusters[service] = append(s.clusters[service], clusters)
	return nil
}

func (s *subscriptions) remove(service naming.Service, clusters string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters[service] = slices.DeleteFunc(s.clusters[service], func(list string) bool { return list == clusters })
	if len(s.clusters[service]) == 0 {
		delete(s.clusters, service)
		s.changes.Remove(service)
	}
}

func (s *subscriptions) services() []naming.Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.clusters))
}

func (s *subscriptions) listsOf(service naming.Service) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.clusters[service])
}

type subscribeRequest struct {
	serviceName
	Subscribe bool   `json:"subscribe"`
	Clusters  string `json:"clusters"`
}

// subscribe looks the service up last, so that every later change is pushed.
func (c *connection) subscribe(ctx context.Context, r subscribeRequest) (serviceMessage, error) {
	service, err := r.service()
	switch {
	case err != nil:
	case r.Subscribe:
		err = c.subscriptions.add(service, r.Clusters)
	default:
		c.subscriptions.remove(service, r.Clusters)
	}
	if err != nil {
		return serviceMessage{}, err
	}
	return c.queryService(ctx, serviceQueryRequest{serviceName: r.serviceName, Clusters: r.Clusters})
}

func (c *connection) pushServiceChanges(ctx context.Context) {
	for {
		changed, err := c.subscriptions.changes.Next(ctx)
		if err != nil {
			return
		}
		c.pushServices(ctx, changed)
	}
}

// pushServicesAgain repeats what the client may have dropped: see [refClock].
func (c *connection) pushServicesAgain(ctx context.Context) {
	if wake.After(ctx, settled) == nil {
		c.pushServices(ctx, c.subscriptions.services())
	}
}

// pushServices tries each until it is done, since no one will ask for it again.
func (c *connection) pushServices(ctx context.Context, services []naming.Service) {
	for _, service := range services {
		for c.pushService(ctx, service) != nil {
			if wake.After(ctx, retryInterval) != nil {
				return
			}
		}
	}
}

func (c *connection) pushService(ctx context.Context, service naming.Service) error {
	view, refTime, err := c.lookUp(ctx, service)
	if err != nil {
		return err
	}
	for _, clusters := range c.subscriptions.listsOf(service) {
		push(c, "NotifySubscriberRequest", serviceMessage{infoOf(view, clusters, false, refTime)})
	}
	return nil
}

// lookUp returns a view and its lastRefTime. A stale one is followed by a push.
func (c *connection) lookUp(ctx context.Context, service naming.Service) (discovery.View, int64, error) {
	refTime := c.clock.next(service)
	view, err := c.api.lookupAll(ctx, service)
	if view.Stale {
		c.subscriptions.changes.Doubt(service)
	}
	return view, refTime, err
}
