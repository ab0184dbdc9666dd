package nacosapi

import (
	"context"
	"fmt"
	"net/http"
)

func (a *api) routes() http.Handler {
	routes := map[string]handler{
		"GET /nacos/v1/cs/configs":           a.readConfigs,
		"POST /nacos/v1/cs/configs":          a.writeConfigs,
		"DELETE /nacos/v1/cs/configs":        endpoint(readRemoval, a.removeConfig),
		"POST /nacos/v1/cs/configs/listener": endpoint(readLongPoll, a.longPoll),
		"GET /nacos/v1/cs/history":           a.readHistoryV1,

		"GET /nacos/v2/cs/config":              endpoint(readContentKey, a.content),
		"POST /nacos/v2/cs/config":             endpoint(readPublish, a.publish),
		"DELETE /nacos/v2/cs/config":           endpoint(readRemoval, a.removeConfig),
		"GET /nacos/v2/cs/config/searchDetail": endpoint(readSearch, a.search),
		"GET /nacos/v2/cs/history":             endpoint(readRevision, a.revision),
		"GET /nacos/v2/cs/history/list":        endpoint(readHistory, a.history),

		"PUT /nacos/v1/ns/cluster":        endpoint(readCluster, a.updateCluster),
		"POST /nacos/v1/auth/login":       login,
		"POST /nacos/v1/auth/users/login": login,
	}
	for _, both := range []struct {
		method, path string
		serve        handler
	}{
		{"GET", "/cs/history/previous", endpoint(readPrevious, a.previous)},
		{"GET", "/cs/history/configs", endpoint(readFilter, a.listConfigs)},

		{"GET", "/ns/instance", endpoint(readInstanceQuery, a.getInstance)},
		{"POST", "/ns/instance", endpoint(readInstance, a.registerInstance)},
		{"PUT", "/ns/instance", endpoint(readInstance, a.updateInstance)},
		{"DELETE", "/ns/instance", endpoint(readInstance, a.deregisterInstance)},
		{"GET", "/ns/instance/list", endpoint(readInstancesQuery, a.listInstances)},
		{"PUT", "/ns/instance/beat", endpoint(readBeat, a.beat)},
		{"PUT", "/ns/health/instance", endpoint(readHealth, a.setHealth)},

		{"GET", "/ns/service", endpoint(readService, a.getService)},
		{"POST", "/ns/service", endpoint(readServiceRequest, a.createService)},
		{"PUT", "/ns/service", endpoint(readServiceRequest, a.updateService)},
		{"DELETE", "/ns/service", endpoint(readService, a.deleteService)},
		{"GET", "/ns/service/list", endpoint(readServiceList, a.servicePage)},

		{"GET", "/ns/operator/switches", endpoint(readNothing, a.getSwitches)},
		{"PUT", "/ns/operator/switches", endpoint(readSwitch, a.setSwitch)},
		{"GET", "/ns/operator/metrics", endpoint(readMetrics, a.status)},
		{"GET", "/console/health/liveness", endpoint(readNothing, liveness)},
		{"GET", "/console/health/readiness", endpoint(readNothing, a.readiness)},
		{"POST", "/core/ops/raft", endpoint(readRaftCommand, a.maintain)},
	} {
		routes[both.method+" /nacos/v1"+both.path] = both.serve
		routes[both.method+" /nacos/v2"+both.path] = both.serve
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, f := r.Method+" "+r.URL.Path, readForm(w, r)
		if serve, known := routes[route]; known {
			serve(r.Context(), f).send(w)
		} else {
			unsupported(fmt.Sprintf("%.200q", route), "docs/nacos.md lists the routes").reply(f.v2).send(w)
		}
	})
}

// login gives no token, lest anyone believe that a password guards this port. Clients go on without one.
func login(_ context.Context, f *form) reply {
	return unsupported("authentication", "this node takes every request; give the client no username").reply(f.v2)
}
