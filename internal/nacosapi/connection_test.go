package nacosapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

const (
	registerTea  = `{"serviceName":"tea","type":"registerInstance","instance":{"ip":"127.0.0.1","port":1}}`
	subscribeTea = `{"serviceName":"tea","groupName":"DEFAULT_GROUP","subscribe":true,"clusters":"x,DEFAULT"}`
	servicePush  = "NotifySubscriberRequest"
)

func (c *client) register() {
	c.t.Helper()
	c.call("InstanceRequest", registerTea).has("InstanceResponse", succeeded)
}

func refTime(a answer) int64 {
	var m serviceMessage
	check(a.t, json.Unmarshal([]byte(a.body), &m))
	return m.Info.LastRefTime
}

func TestInstancesEndWithTheirConnection(t *testing.T) {
	s := soleSite(t)
	owner, user := s.connect(), s.connect()
	first := user.call("SubscribeServiceRequest", subscribeTea).has("SubscribeServiceResponse", noHosts)
	owner.register()
	second := user.await(servicePush, `"name":"tea","groupName":"DEFAULT_GROUP","clusters":"x,DEFAULT"`, `"weight":1,"healthy":true,"enabled":true,"ephemeral":true`)
	third := user.call("ServiceQueryRequest", `{"serviceName":"tea","cluster":"x"}`).has("QueryServiceResponse", noHosts)
	if refTime(first) >= refTime(second) || refTime(second) >= refTime(third) {
		t.Errorf("lastRefTime goes %d, %d, %d", refTime(first), refTime(second), refTime(third))
	}
	s.do("DELETE /v1/ns/instance?"+teaAt1, "").has("409", "connection")

	lease := s.lease()
	check(t, owner.conn.Close())
	user.await(servicePush, noHosts)
	if s.lease() == lease {
		t.Error("the lease is still there")
	}
}

func TestPushesEndWithASubscriptionAndComeAgainOnceTheClockHasSettled(t *testing.T) {
	c := soleSite(t).connect()
	began := refTime(c.call("SubscribeServiceRequest", subscribeTea).has("SubscribeServiceResponse", succeeded))
	c.call("SubscribeServiceRequest", strings.Replace(subscribeTea, "true", "false", 1)).has("SubscribeServiceResponse", succeeded)
	c.call("SubscribeServiceRequest", strings.Replace(subscribeTea, "tea", "urn", 1)).has("SubscribeServiceResponse", succeeded)
	c.register()
	// A subscription may be pushed once as it begins, when neither service has an instance.
	for hasSettled := false; !hasSettled; {
		push := c.await(servicePush).has(servicePush, noHosts)
		hasSettled = refTime(push) > began+maxSkew.Milliseconds()/2 && strings.Contains(push.body, `"name":"urn"`)
	}
}

func TestAShutdownLeavesInstancesForTheirOwners(t *testing.T) {
	s := soleSite(t)
	c := s.connect()
	c.register()
	check(t, s.server.Shutdown(t.Context()))
	c.await("end", errStopping.Error())
	check(t, s.server.Close())
	if s.lease() == "" {
		t.Error("the instance is gone")
	}
}

func TestALostLeaseEndsTheConnection(t *testing.T) {
	s := soleSite(t)
	c := s.connect()
	c.register()
	write(t, s.node, naming.Revoke, naming.RevokeRequest{Lease: s.lease()})
	c.await("end", "lease was lost")
	c.call("InstanceRequest", registerTea).has(errorResponse, `"errorCode":301`)
	c.call("HealthCheckRequest", "{}").has(errorResponse, `"errorCode":503`)
}

func TestANodeThatIsCutOffAnswersAndSendsItsClientsAway(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3)
	s := serve(t, cluster.Node("n1"))
	s.do("POST /v1/ns/instance", teaAt1+"&ephemeral=false").is("ok")
	testenv.Eventually(t, func() error {
		if slices.ContainsFunc(s.node.Groups(), func(g events.Group) bool { return g.Applied == 0 }) {
			return errors.New("a replica has nothing to answer from")
		}
		return s.do(teaList, "").mismatch("200", `"port":1`)
	})
	c := s.connect()
	cluster.Partition("n1")
	c.await("end", errCutOff.Error())
	s.do(teaList, "").has("200", `"port":1`)
}

func TestPersistentInstancesOverGRPC(t *testing.T) {
	s := soleSite(t)
	c := s.connect()
	c.call("PersistentInstanceRequest", registerTea).has("InstanceResponse", succeeded)
	s.do(teaList, "").has("200", `"ephemeral":false`)
	c.call("PersistentInstanceRequest", strings.Replace(registerTea, register, deregister, 1)).has("InstanceResponse", succeeded)
	s.do(teaList, "").has("200", noHosts)
}

func TestRefusalsOverGRPC(t *testing.T) {
	s := soleSite(t)
	s.dial().call("InstanceRequest", registerTea).has(errorResponse, `"errorCode":301`)
	c := s.connect()
	for _, r := range []struct{ kind, body, cause string }{
		{"ConfigFuzzyWatchRequest", "{}", `"errorCode":302`},
		{"InstanceRequest", `{"instance":[]}`, "malformed"},
		{"InstanceRequest", strings.Replace(registerTea, register, "updateInstance", 1), "unknown type"},
		{"InstanceRequest", strings.Replace(registerTea, `"port"`, `"ephemeral":false,"port"`, 1), "PersistentInstanceRequest"},
		{"BatchInstanceRequest", `{"serviceName":"tea","type":"batchDeregisterInstance"}`, "unknown type"},
		{"ServiceListRequest", `{"selector":"{\"type\":\"label\"}"}`, "selector is not supported"},
		{"ServiceListRequest", `{"pageNo":-1}`, "start at 1"},
		{"ServiceQueryRequest", `{"serviceName":"a@@b@@c"}`, "within a group or a name"},
		{"SubscribeServiceRequest", `{"subscribe":true}`, "required"},
	} {
		c.call(r.kind, r.body).has(errorResponse, `"success":false`, r.cause)
	}
	s.do(teaList, "").has("200", noHosts)

	byList := func(i int, on bool) answer {
		return c.call("SubscribeServiceRequest", fmt.Sprintf(`{"serviceName":"tea","subscribe":%t,"clusters":"c%d"}`, on, i))
	}
	for i := range maxClusterLists {
		byList(i, true).has("SubscribeServiceResponse", succeeded)
	}
	byList(-1, true).has(errorResponse, `"errorCode":413`)
	byList(0, false).has("SubscribeServiceResponse", succeeded)
	byList(-1, true).has("SubscribeServiceResponse", succeeded)
}

func TestLastRefTimeRisesAcrossNodesWhoseClocksDiffer(t *testing.T) {
	const skew = maxSkew - 10*time.Millisecond
	now := time.Now()
	fast := newRefClock(func() time.Time { return now.Add(skew) })
	now = now.Add(time.Minute)
	last := fast.next(naming.Service{})
	rises := func(c *refClock) {
		t.Helper()
		earlier := last
		if last = c.next(naming.Service{}); last <= earlier {
			t.Errorf("%d follows %d", last, earlier)
		}
	}
	rises(fast)
	slow := newRefClock(func() time.Time { return now })
	rises(slow)
	now = now.Add(-time.Hour)
	rises(slow)

	// A client that moves twice in a moment is behind until the services are pushed again.
	last = newRefClock(func() time.Time { return now.Add(skew) }).next(naming.Service{})
	slow = newRefClock(func() time.Time { return now })
	now = now.Add(settled)
	rises(slow)
}
