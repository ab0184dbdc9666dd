package nacosapi

import (
	"context"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

const (
	register      = "registerInstance"
	deregister    = "deregisterInstance"
	batchRegister = "batchRegisterInstance"
)

type serviceName struct {
	Namespace string `json:"namespace"`
	Group     string `json:"groupName"`
	Name      string `json:"serviceName"`
}

func (n serviceName) service() (naming.Service, error) {
	return serviceNamed(n.Namespace, n.Group, n.Name)
}

type instanceRequest struct {
	serviceName
	Type     string   `json:"type"`
	Instance instance `json:"instance"`
}

type batchRequest struct {
	serviceName
	Type      string     `json:"type"`
	Instances []instance `json:"instances"`
}

type instanceResponse struct {
	Type string `json:"type"`
}

func errType(given string) error {
	return processors.Invalid.Errorf("the request has the unknown type %.80q", given)
}

var errWrongKind = processors.Invalid.Errorf("a persistent instance goes in a PersistentInstanceRequest, and an ephemeral one does not")

func (c *connection) changeInstance(ctx context.Context, r instanceRequest) (instanceResponse, error) {
	service, err := r.service()
	switch {
	case err != nil:
	case r.Type == register:
		err = c.hold(ctx, service, r.Instance)
	case r.Type != deregister:
		err = errType(r.Type)
	case !or(r.Instance.Ephemeral, true):
		err = errWrongKind
	default:
		err = c.unlessLost(c.session.Deregister(ctx, service, r.Instance.address()))
	}
	return instanceResponse{r.Type}, err
}

func (c *connection) registerBatch(ctx context.Context, r batchRequest) (instanceResponse, error) {
	service, err := r.service()
	switch {
	case err != nil:
	case r.Type != batchRegister:
		err = errType(r.Type)
	default:
		err = c.hold(ctx, service, r.Instances...)
	}
	return instanceResponse{r.Type}, err
}

// hold replaces what the connection has of a service, as in Nacos. Clients count
// on that, and after a reconnection repeat only their last request.
func (c *connection) hold(ctx context.Context, service naming.Service, instances ...instance) error {
	for _, i := range instances {
		if !or(i.Ephemeral, true) {
			return errWrongKind
		}
	}
	return c.unlessLost(c.session.Replace(ctx, service, mapped(instances, instance.registered)...))
}

func (c *connection) unlessLost(err error) error {
	if err != nil && c.session.Err() != nil {
		return errEnded
	}
	return err
}

func (c *connection) changePersistentInstance(ctx context.Context, r instanceRequest) (instanceResponse, error) {
	service, err := r.service()
	switch {
	case err != nil:
	case or(r.Instance.Ephemeral, false):
		err = errWrongKind
	case r.Type == register:
		err = c.api.addPersistent(ctx, service, r.Instance.registered())
	case r.Type == deregister:
		err = c.api.removePersistent(ctx, naming.InstanceName{Service: service, Address: r.Instance.address()})
	default:
		err = errType(r.Type)
	}
	return instanceResponse{r.Type}, err
}

type serviceQueryRequest struct {
	serviceName
	Clusters    string `json:"cluster"`
	HealthyOnly bool   `json:"healthyOnly"`
}

// serviceMessage is an answer or a push.
type serviceMessage struct {
	Info serviceInfo `json:"serviceInfo"`
}

func (c *connection) queryService(ctx context.Context, r serviceQueryRequest) (serviceMessage, error) {
	service, err := r.service()
	if err != nil {
		return serviceMessage{}, err
	}
	view, refTime, err := c.lookUp(ctx, service)
	return serviceMessage{infoOf(view, r.Clusters, r.HealthyOnly, refTime)}, err
}

type serviceListResponse struct {
	Count int      `json:"count"`
	Names []string `json:"serviceNames"`
}

func (c *connection) listServices(ctx context.Context, r serviceList) (serviceListResponse, error) {
	r.paging = r.orFirst(10) // The Go client promises these defaults, and leaves them to the server.
	names, count, err := c.api.serviceNames(ctx, r)
	return serviceListResponse{count, names}, err
}
