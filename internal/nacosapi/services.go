package nacosapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

func errNoService(service naming.Service) error {
	return missing(codeNoService, fmt.Sprintf("there is no service %v", service))
}

func readServiceRequest(f *form) naming.ServiceRequest {
	f.fail(refuseSelector(f.text("selector")))
	f.ignore("ephemeral") // A service may have instances of both kinds.
	described := naming.ServiceMetadata{ProtectThreshold: or(optional(f, parseNumber, "protectThreshold"), 0), Metadata: readMetadata(f)}
	return naming.ServiceRequest{Service: readService(f), ServiceMetadata: described}
}

func (a *api) createService(ctx context.Context, r naming.ServiceRequest) (string, error) {
	outcome, err := troupe.Write(ctx, a.node, naming.AddService, r)
	if err == nil && !outcome.Changed { // With no clusters, it leaves alone a service that exists.
		err = &failure{http.StatusBadRequest, codeServiceExists, fmt.Sprintf("the service %v already exists", r.Service)}
	}
	return ok(err)
}

func (a *api) updateService(ctx context.Context, r naming.ServiceRequest) (string, error) {
	_, err := a.requireService(ctx, r.Service)
	if err == nil {
		_, err = troupe.Write(ctx, a.node, naming.ChangeService, r)
	}
	return ok(err)
}

func (a *api) deleteService(ctx context.Context, service naming.Service) (string, error) {
	switch instances, err := a.requireService(ctx, service); {
	case err != nil:
		return "", err
	case instances > 0:
		return "", processors.Rejected.Errorf("the service %v has %d instances; deregister them first", service, instances)
	}
	_, err := troupe.Write(ctx, a.node, naming.DeleteService, service)
	return ok(err)
}

// requireService counts a service's instances. It is no lookup, which may be stale.
func (a *api) requireService(ctx context.Context, service naming.Service) (instances int, _ error) {
	first := naming.ListRequest{Service: service, Paging: naming.Paging{Limit: 1}}
	for _, list := range []*processors.QueryOp[naming.ListRequest, naming.Page[naming.Registration]]{naming.ListPersistent, naming.ListEphemeral} {
		page, err := troupe.Read(ctx, a.node, list, first)
		if err != nil {
			return 0, err
		}
		instances += page.Count
	}
	described, err := troupe.Read(ctx, a.node, naming.GetService, service)
	if err == nil && instances == 0 && !described.Found {
		err = errNoService(service)
	}
	return instances, err
}

type serviceDetail struct {
	service  naming.Service
	common   serviceFields
	clusters map[string]cluster
}

// serviceFields have the same names in both versions.
type serviceFields struct {
	Group            string            `json:"groupName"`
	ProtectThreshold float64           `json:"protectThreshold"`
	Metadata         map[string]string `json:"metadata"`
	Selector         selector          `json:"selector"`
}

func (a *api) getService(ctx context.Context, service naming.Service) (serviceDetail, error) {
	view, err := a.lookupAll(ctx, service)
	if err == nil && view.Metadata == nil && len(view.Instances) == 0 {
		err = errNoService(service)
	}
	described, clusters := or(view.Metadata, naming.ServiceMetadata{}), map[string]cluster{}
	for _, i := range view.Instances {
		clusters[i.Cluster] = clusterOf(i.Cluster, naming.Cluster{})
	}
	for name, c := range described.Clusters {
		clusters[name] = clusterOf(name, c)
	}
	return serviceDetail{service, serviceFields{service.Group, described.ProtectThreshold, described.Metadata, selector{Type: "none"}}, clusters}, err
}

func (d serviceDetail) reply(v2 bool) reply {
	if v2 {
		return resultReply(struct {
			Namespace string `json:"namespace"`
			Name      string `json:"serviceName"`
			serviceFields
			Clusters map[string]cluster `json:"clusterMap"`
		}{d.service.Namespace, d.service.Name, d.common, d.clusters}, v2)
	}
	return jsonReply(struct {
		Namespace string `json:"namespaceId"`
		Name      string `json:"name"`
		serviceFields
		Clusters []cluster `json:"clusters"`
	}{d.service.Namespace, d.service.Name, d.common, mapped(slices.Sorted(maps.Keys(d.clusters)), func(name string) cluster { return d.clusters[name] })})
}

func readServiceList(f *form) serviceList {
	return serviceList{f.text("namespaceId"), f.text("groupName"), f.text("selector"), readPaging(f, 20)}
}

type servicePage struct {
	Count int      `json:"count"`
	Names []string `json:"doms"`
}

func (a *api) servicePage(ctx context.Context, r serviceList) (servicePage, error) {
	names, count, err := a.serviceNames(ctx, r)
	return servicePage{count, names}, err
}

func (p servicePage) reply(v2 bool) reply {
	if !v2 {
		return jsonReply(p)
	}
	return resultReply(struct {
		Count int      `json:"count"`
		Names []string `json:"services"`
	}(p), v2)
}
