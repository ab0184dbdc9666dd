package nacosapi

import (
	"fmt"
	"net/http"

	"github.com/troupe/troupe/security"
)

type route struct {
	role  security.Role
	serve handler
}

func (a *api) table() map[string]route {
	routes := map[string]route{
		"GET /nacos/v1/cs/configs":           {security.Read, a.readConfigs},
		"POST /nacos/v1/cs/configs":          {security.Write, a.writeConfigs},
		"DELETE /nacos/v1/cs/configs":        {security.Write, endpoint(readRemoval, a.removeConfig)},
		"POST /nacos/v1/cs/configs/listener": {security.Read, endpoint(readLongPoll, a.longPoll)},
		"GET /nacos/v1/cs/history":           {security.Read, a.readHistoryV1},

		"GET /nacos/v2/cs/config":              {security.Read, endpoint(readContentKey, a.content)},
		"POST /nacos/v2/cs/config":             {security.Write, endpoint(readPublish, a.publish)},
		"DELETE /nacos/v2/cs/config":           {security.Write, endpoint(readRemoval, a.removeConfig)},
		"GET /nacos/v2/cs/config/searchDetail": {security.Read, endpoint(readSearch, a.search)},
		"GET /nacos/v2/cs/history":             {security.Read, endpoint(readRevision, a.revision)},
		"GET /nacos/v2/cs/history/list":        {security.Read, endpoint(readHistory, a.history)},

		"PUT /nacos/v1/ns/cluster":        {security.Write, endpoint(readCluster, a.updateCluster)},
		"POST /nacos/v1/auth/login":       {anyone, endpoint(readLogin, a.login)},
		"POST /nacos/v1/auth/users/login": {anyone, endpoint(readLogin, a.login)},
	}
	for _, both := range []struct {
		method, path string
		role         security.Role
		serve        handler
	}{
		{"GET", "/cs/history/previous", security.Read, endpoint(readPrevious, a.previous)},
		{"GET", "/cs/history/configs", security.Read, endpoint(readFilter, a.listConfigs)},

		{"GET", "/ns/instance", security.Read, endpoint(readInstanceQuery, a.getInstance)},
		{"POST", "/ns/instance", security.Write, endpoint(readInstance, a.registerInstance)},
		{"PUT", "/ns/instance", security.Write, endpoint(readInstance, a.updateInstance)},
		{"DELETE", "/ns/instance", security.Write, endpoint(readInstance, a.deregisterInstance)},
		{"GET", "/ns/instance/list", security.Read, endpoint(readInstancesQuery, a.listInstances)},
		{"PUT", "/ns/instance/beat", security.Write, endpoint(readBeat, a.beat)},
		{"PUT", "/ns/health/instance", security.Write, endpoint(readHealth, a.setHealth)},

		{"GET", "/ns/service", security.Read, endpoint(readService, a.getService)},
		{"POST", "/ns/service", security.Write, endpoint(readServiceRequest, a.createService)},
		{"PUT", "/ns/service", security.Write, endpoint(readServiceRequest, a.updateService)},
		{"DELETE", "/ns/service", security.Write, endpoint(readService, a.deleteService)},
		{"GET", "/ns/service/list", security.Read, endpoint(readServiceList, a.servicePage)},

		{"GET", "/ns/operator/switches", security.Read, endpoint(readNothing, a.getSwitches)},
		{"PUT", "/ns/operator/switches", security.Write, endpoint(readSwitch, a.setSwitch)},
		{"GET", "/ns/operator/metrics", security.Read, endpoint(readMetrics, a.status)},
		{"GET", "/console/health/liveness", anyone, endpoint(readNothing, liveness)},
		{"GET", "/console/health/readiness", anyone, endpoint(readOwnPass, a.readiness)},
		{"POST", "/core/ops/raft", security.Admin, endpoint(readRaftCommand, a.maintain)},
	} {
		routes[both.method+" /nacos/v1"+both.path] = route{both.role, both.serve}
		routes[both.method+" /nacos/v2"+both.path] = route{both.role, both.serve}
	}
	return routes
}

func (a *api) routes() http.Handler {
	routes := a.table()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, f := r.Method+" "+r.URL.Path, readHead(r)
		rt, known := routes[name]
		if !known {
			rt.role = security.Read
		}
		grant, err := a.admit(w, r, f, rt.role)
		if err == nil && !known {
			err = unsupported(fmt.Sprintf("%.200q", name), "docs/nacos.md lists the routes")
		}
		if err != nil {
			failureOf(err).reply(f.v2).send(w)
			return
		}
		if rt.role == security.Admin && a.secured() {
			a.node.Logger().Info("admin request", "holder", grant.Holder, "from", r.RemoteAddr, "path", r.URL.Path)
		}
		rt.serve(r.Context(), f).send(w)
	})
}
