package nacosapi

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

func TestRefusalsOverHTTP(t *testing.T) {
	s := soleSite(t)
	s.publish("a", "1")
	const a, overwrite = "/v1/cs/configs?group=g&dataId=a", "content=2"
	for _, r := range []struct{ request, body, header, status, cause string }{
		{"POST " + a, overwrite, "Sec-Fetch-Site: cross-site", "403", "another origin"},
		{"GET " + a, "", "Host: rebound.example", "403", "loopback"},
		{"POST " + a, overwrite, "betaIps: 127.0.0.1", "501", "beta"},
		{"POST " + a, overwrite + "&tag=canary", "", "501", "tagged"},
		{"DELETE " + a + "&beta=true", "", "", "501", "beta"},
		{"DELETE " + a + "&delType=ids&ids=1", "", "", "501", `"delType"`},
		{"POST " + a, overwrite + "&dataId=b", "", "400", "two values"},
		{"POST " + a, overwrite + "&tenant=x&namespaceId=y", "", "400", "differ"},
		{"POST " + a, "content=%zz", "", "400", "malformed"},
		{"POST " + a, "content=", "", "400", `"content" is missing`},
		{"POST " + a, "content=" + strings.Repeat("x", maxRequest-len("content")), "", "413", "over"},
		{"DELETE " + a, `{"tenant":"x"}`, "Content-Type: application/json", "400", "urlencoded"},
		{"PUT " + a, overwrite, "", "501", "not supported"},
		{"GET /v1/cs/configs?search=accurate&dataId=*", "", "", "400", "blur"},
		{"GET /v1/cs/configs?search=blur&tenant=*", "", "", "400", "namespace"},
		{"GET /v1/cs/configs?export=true&ids=1", "", "", "501", `"ids"`},
		{"POST /v1/auth/users/login", "username=nacos&password=nacos", "", "501", "authentication"},
		{"POST /v2/ns/instance", teaAt1 + "&weight=NaN", "", "400", `"code":20002`},
		{"POST /v1/ns/instance", teaAt1 + "&ephemeral=perhaps", "", "400", "true or false"},
		{"POST /v1/ns/instance", teaAt1 + "&metadata=preserved.heart.beat.timeout=1000", "", "400", "would time out"},
		{"POST /v1/ns/instance", tea + "&ip=127.0.0.1", "", "400", `"port" is missing`},
		{"POST /v1/ns/instance", "serviceName=a@@tea&groupName=b&ip=127.0.0.1&port=1", "", "400", "not in the group"},
		{"PUT /v1/ns/instance", teaAt1 + "&healthy=false", "", "501", "health/instance"},
		{"POST /v1/ns/service", tea + "&selector=" + url.QueryEscape(`{"type":"label","expression":"a"}`), "", "501", "selector"},
		{"PUT /v1/ns/operator/switches", "entry=distroEnabled&value=false", "", "501", "distroEnabled"},
		{"PUT /v1/ns/operator/switches", "entry=healthCheckTimes&value=2&debug=true", "", "501", "one node"},
	} {
		s.do(r.request, r.body, split(r.header)...).has(r.status, r.cause)
	}
	s.do("GET "+a+"&accessToken=any&unknown=", "").is("1")
	s.do("GET /v1/ns/service/list", "").is(`{"count":0,"doms":[]}`)
}

func TestAMissingGroupIsNotAMissingConfig(t *testing.T) {
	t.Parallel()
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: naming.Definitions}).Node("n1")
	serve(t, node).do("GET /v1/cs/configs?group=g&dataId=a", "").has("503", "not_found")
}

func TestListenTakesBothPortsOrNeither(t *testing.T) {
	ports, err := Listen("127.0.0.1:0", false)
	check(t, err)
	defer ports.Close()
	address := ports.HTTP.Addr().(*net.TCPAddr)
	if above := ports.GRPC.Addr().(*net.TCPAddr).Port - address.Port; above != 1000 {
		t.Errorf("gRPC is %d above HTTP", above)
	}
	check(t, ports.HTTP.Close())
	for range 2 { // The second try would find the first port taken, had it been kept.
		if _, err := Listen(address.String(), false); err == nil || !strings.Contains(err.Error(), "gRPC needs") {
			t.Errorf("with the second port taken: %v", err)
		}
	}
}
