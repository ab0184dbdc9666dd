package nacosapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

func errNoInstance(name naming.InstanceName) error {
	return missing(codeNoInstance, fmt.Sprintf("there is no instance %v", name))
}

// ok is the answer to a write in naming.
func ok(err error) (string, error) { return "ok", err }

func readService(f *form) naming.Service {
	service, err := serviceNamed(f.text("namespaceId"), f.text("groupName"), f.required("serviceName"))
	f.fail(err)
	return service
}

func readInstanceName(f *form) naming.InstanceName {
	f.require("ip", "port")
	return naming.InstanceName{Service: readService(f), Address: readAddress(f)}
}

func readAddress(f *form) naming.Address {
	return naming.Address{IP: f.text("ip"), Port: f.count("port"), Cluster: f.text("clusterName", "cluster")}.WithDefaults()
}

func readMetadata(f *form) map[string]string { return or(optional(f, parseMetadata, "metadata"), nil) }

// instanceForm is an instance in HTTP's parameters.
type instanceForm struct {
	service naming.Service
	instance
}

func (i instanceForm) name() naming.InstanceName {
	return naming.InstanceName{Service: i.service, Address: i.address()}
}

func readInstance(f *form) instanceForm {
	name := readInstanceName(f)
	return instanceForm{name.Service, instance{
		IP: name.Address.IP, Port: name.Address.Port, Cluster: name.Address.Cluster, Metadata: readMetadata(f),
		Weight: optional(f, parseNumber, "weight"), Healthy: optional(f, parseFlag, "healthy"),
		Enabled: optional(f, parseFlag, "enabled", "enable"), Ephemeral: optional(f, parseFlag, "ephemeral"),
	}}
}

func (a *api) registerInstance(ctx context.Context, i instanceForm) (string, error) {
	if or(i.Ephemeral, true) {
		return ok(a.addBeating(ctx, i.service, i.registered()))
	}
	return ok(a.addPersistent(ctx, i.service, i.registered()))
}

func (a *api) addPersistent(ctx context.Context, service naming.Service, i naming.Instance) error {
	_, err := troupe.Write(ctx, a.node, naming.AddInstance, naming.InstanceRequest{Service: service, Instance: i})
	return err
}

func (a *api) removePersistent(ctx context.Context, name naming.InstanceName) error {
	_, err := troupe.Write(ctx, a.node, naming.DeleteInstance, name)
	return err
}

// deregisterInstance takes either kind unless it is told which, where Nacos would
// leave a persistent one and say ok. The operator's overlay goes too.
func (a *api) deregisterInstance(ctx context.Context, i instanceForm) (_ string, err error) {
	if or(i.Ephemeral, true) {
		err = a.removeBeating(ctx, i.name())
	}
	if err == nil && !or(i.Ephemeral, false) {
		err = a.removePersistent(ctx, i.name())
	}
	if err != nil {
		return "", err
	}
	if remains, err := a.isRegistered(ctx, i.name()); remains || err != nil {
		return ok(err)
	}
	_, err = troupe.Write(ctx, a.node, naming.DeleteOverlay, i.name())
	return ok(err)
}

func (a *api) isRegistered(ctx context.Context, name naming.InstanceName) (bool, error) {
	found, err := troupe.Read(ctx, a.node, naming.GetPersistent, name)
	if err == nil && !found.Found {
		found, err = troupe.Read(ctx, a.node, naming.GetEphemeral, name)
	}
	return found.Found, err
}

// updateInstance writes an overlay, which the owner's next registration does not undo.
func (a *api) updateInstance(ctx context.Context, i instanceForm) (string, error) {
	if i.Healthy != nil {
		return "", unsupported(`parameter "healthy"`, "use PUT /nacos/v1/ns/health/instance")
	}
	switch registered, err := a.isRegistered(ctx, i.name()); {
	case err != nil:
		return "", err
	case !registered:
		return "", errNoInstance(i.name())
	}
	given := i.registered()
	overlay := naming.Overlay{Address: given.Address, Weight: &given.Weight, Enabled: &given.Enabled, Metadata: given.Metadata}
	_, err := troupe.Write(ctx, a.node, naming.PutOverlay, naming.OverlayRequest{Service: i.service, Overlay: overlay})
	return ok(err)
}

type instanceQuery struct {
	naming.InstanceName
	ephemeral   *bool
	healthyOnly bool
}

func readInstanceQuery(f *form) instanceQuery {
	return instanceQuery{readInstanceName(f), optional(f, parseFlag, "ephemeral"), f.flag("healthyOnly", false)}
}

// instanceDetail has the service's name under the key of each version.
type instanceDetail struct {
	instance
	ServiceV1 string `json:"service"`
}

func (a *api) getInstance(ctx context.Context, q instanceQuery) (instanceDetail, error) {
	view, err := a.lookupAll(ctx, q.Service)
	if err != nil {
		return instanceDetail{}, err
	}
	at := slices.IndexFunc(view.Instances, func(i discovery.Instance) bool {
		return i.Address == q.Address && or(q.ephemeral, i.Ephemeral) == i.Ephemeral && (i.Healthy || !q.healthyOnly)
	})
	if at < 0 {
		return instanceDetail{}, errNoInstance(q.InstanceName)
	}
	return instanceDetail{instanceOf(q.Service, view.Instances[at]), groupedName(q.Service)}, nil
}

type instancesQuery struct {
	service     naming.Service
	clusters    string
	healthyOnly bool
}

func readInstancesQuery(f *form) instancesQuery {
	f.ignore("clientIP", "udpPort", "ip", "port") // Where to push by UDP. Such a client also polls.
	return instancesQuery{readService(f), f.text("clusters", "clusterName"), f.flag("healthyOnly", false)}
}

// listInstances has no connection to count on, so it lets the millisecond of its
// lastRefTime pass before the client can ask again.
func (a *api) listInstances(ctx context.Context, q instancesQuery) (serviceInfo, error) {
	began := time.Now()
	view, err := a.lookupAll(ctx, q.service)
	info := infoOf(view, q.clusters, q.healthyOnly, began.UnixMilli())
	info.Name = groupedName(q.service)
	_ = wake.After(ctx, time.Millisecond-time.Since(began)) // If ctx ends, the client has gone.
	return info, err
}

func readHealth(f *form) naming.HealthRequest {
	healthy := optional(f, parseFlag, "healthy", "valid")
	if healthy == nil {
		f.require("healthy")
	}
	return naming.HealthRequest{InstanceName: readInstanceName(f), Healthy: or(healthy, false)}
}

func (a *api) setHealth(ctx context.Context, r naming.HealthRequest) (string, error) {
	described, err := troupe.Read(ctx, a.node, naming.GetService, r.Service)
	if err != nil {
		return "", err
	}
	if described.Value.Clusters[r.Address.Cluster].Checker.Type != naming.CheckNone {
		return "", processors.Rejected.Errorf("the health check of cluster %.80q would undo that; set its checker to NONE first", r.Address.Cluster)
	}
	if _, err = troupe.Write(ctx, a.node, naming.SetHealth, r); errors.Is(err, naming.ErrNoInstance) {
		err = errNoInstance(r.InstanceName)
	}
	return ok(err)
}
