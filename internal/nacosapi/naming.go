package nacosapi

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

const (
	// groupMark joins a group and a name.
	groupMark = "@@"
	// pollInterval is how often a client that gets no pushes is told to look again.
	pollInterval = 10 * time.Second
)

func groupedName(s naming.Service) string { return s.Group + groupMark + s.Name }

// serviceNamed takes a name that may have its group in front.
func serviceNamed(namespace, group, name string) (naming.Service, error) {
	if prefix, rest, grouped := strings.Cut(name, groupMark); grouped {
		if prefix == "" || cmp.Or(group, prefix) != prefix {
			return naming.Service{}, processors.Invalid.Errorf("the service %.80q is not in the group %.80q", name, group)
		}
		group, name = prefix, rest
	}
	service := naming.Service{Namespace: namespace, Group: group, Name: name}
	if strings.Contains(group, groupMark) || strings.Contains(name, groupMark) {
		return service, processors.Invalid.Errorf("%.80q has %s within a group or a name", groupedName(service), groupMark)
	}
	if err := service.Validate(); err != nil {
		return service, processors.Invalid.Errorf("the service: %v", err)
	}
	return service.WithDefaults(), nil
}

// instance is one as Nacos writes it, in either direction.
type instance struct {
	ID        string            `json:"instanceId"`
	IP        string            `json:"ip"`
	Port      int               `json:"port"`
	Cluster   string            `json:"clusterName"`
	Service   string            `json:"serviceName"`
	Weight    *float64          `json:"weight"`
	Healthy   *bool             `json:"healthy"`
	Enabled   *bool             `json:"enabled"`
	Ephemeral *bool             `json:"ephemeral"`
	Metadata  map[string]string `json:"metadata"`
}

func (i instance) address() naming.Address {
	return naming.Address{IP: i.IP, Port: i.Port, Cluster: i.Cluster}.WithDefaults()
}

// registered fills in Nacos' defaults.
func (i instance) registered() naming.Instance {
	return naming.Instance{Address: i.address(), ID: i.ID, Weight: or(i.Weight, 1), Healthy: or(i.Healthy, true), Enabled: or(i.Enabled, true), Metadata: i.Metadata}
}

func instanceOf(service naming.Service, i discovery.Instance) instance {
	name := groupedName(service)
	id := cmp.Or(i.ID, fmt.Sprintf("%s#%d#%s#%s", i.IP, i.Port, i.Cluster, name))
	return instance{id, i.IP, i.Port, i.Cluster, name, &i.Weight, &i.Healthy, &i.Enabled, &i.Ephemeral, i.Metadata}
}

// serviceInfo is what a client is shown of a service.
type serviceInfo struct {
	Name  string `json:"name"`
	Group string `json:"groupName"`
	// Clusters is as the client wrote it, since it is a part of the key in its cache.
	Clusters    string     `json:"clusters"`
	Hosts       []instance `json:"hosts"`
	LastRefTime int64      `json:"lastRefTime"`
	CacheMillis int64      `json:"cacheMillis"`
	Checksum    string     `json:"checksum"`
	Valid       bool       `json:"valid"`
	AllIPs      bool       `json:"allIPs"`
	Protected   bool       `json:"reachProtectionThreshold"`
}

// lookupAll returns a view for infoOf to choose from.
func (a *api) lookupAll(ctx context.Context, service naming.Service) (discovery.View, error) {
	return a.discovery.Lookup(ctx, service, discovery.Filter{Unprotected: true})
}

func infoOf(all discovery.View, clusters string, healthyOnly bool, refTime int64) serviceInfo {
	view := all.Select(discovery.Filter{Clusters: split(clusters), HealthyOnly: healthyOnly, EnabledOnly: true})
	return serviceInfo{
		Name: view.Service.Name, Group: view.Service.Group, Clusters: clusters,
		Hosts:       mapped(view.Instances, func(i discovery.Instance) instance { return instanceOf(view.Service, i) }),
		LastRefTime: refTime, CacheMillis: pollInterval.Milliseconds(), Valid: true, Protected: view.Protected,
	}
}

type serviceList struct {
	Namespace string `json:"namespace"`
	Group     string `json:"groupName"`
	Selector  string `json:"selector"`
	paging
}

func (a *api) serviceNames(ctx context.Context, r serviceList) (names []string, count int, err error) {
	if err := cmp.Or(r.check(), refuseSelector(r.Selector)); err != nil {
		return nil, 0, err
	}
	all, err := a.discovery.Services(ctx, naming.Scope{Namespace: r.Namespace, Group: r.Group})
	return mapped(cut(all.Services, r.paging), func(s naming.Service) string { return s.Name }), len(all.Services), err
}

type selector struct {
	Type       string `json:"type"`
	Expression string `json:"expression,omitzero"`
}

func refuseSelector(text string) error {
	if s, err := parseJSON[selector](cmp.Or(text, "{}")); err != nil || s.Expression != "" || cmp.Or(s.Type, "none") != "none" {
		return unsupported("a selector", "choose by cluster, or by metadata in the client")
	}
	return nil
}
