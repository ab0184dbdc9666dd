package nacosapi

import (
	"net/url"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

const (
	tea     = "serviceName=tea"
	teaAt1  = tea + "&ip=127.0.0.1&port=1"
	teaList = "GET /v1/ns/instance/list?" + tea
	noHosts = `"hosts":[]`
	okInV2  = `{"code":0,"message":"success","data":"ok"}`
)

var firstTea = naming.InstanceName{Service: naming.Service{Name: "tea"}, Address: naming.Address{IP: "127.0.0.1", Port: 1}}

func (s site) lease() string {
	s.t.Helper()
	found, err := troupe.Read(s.t.Context(), s.node, naming.GetEphemeral, firstTea)
	check(s.t, err)
	return found.Value.Lease
}

func TestPersistentInstances(t *testing.T) {
	s := soleSite(t)
	s.do("PUT /v2/ns/instance", teaAt1).has("404", `"code":21003`)
	s.do("POST /v1/ns/instance", teaAt1+"&ephemeral=false&weight=2&metadata=a=1,b=2").is("ok")
	s.do("POST /v2/ns/instance", "serviceName=DEFAULT_GROUP@@tea&ip=127.0.0.1&port=2&ephemeral=false&clusterName=east&healthy=false").is(okInV2)
	s.do("GET /v1/ns/instance?"+teaAt1, "").has("200", `"instanceId":"127.0.0.1#1#DEFAULT#DEFAULT_GROUP@@tea"`, `"weight":2`, `"ephemeral":false`, `"metadata":{"a":"1","b":"2"}`)
	s.do(teaList, "").has("200", `"name":"DEFAULT_GROUP@@tea"`, `"port":1`, `"port":2`)
	s.do("GET /v2/ns/instance/list?clusterName=east&"+tea, "").has("200", `"hosts":[{"instanceId":"127.0.0.1#2#east`)
	s.do(teaList+"&clusters=east&healthyOnly=true", "").has("200", noHosts)

	s.do("PUT /v1/ns/instance", teaAt1+"&enabled=false&metadata="+url.QueryEscape(`{"b":"3"}`)).is("ok")
	s.do("POST /v1/ns/instance", teaAt1+"&ephemeral=false&metadata=a=1").is("ok")
	s.do(teaList+"&clusters=DEFAULT", "").has("200", noHosts)
	s.do("GET /v2/ns/instance?"+teaAt1, "").has("200", `"enabled":false`, `"metadata":{"a":"1","b":"3"}`)

	s.do("DELETE /v1/ns/instance?ephemeral=true&"+teaAt1, "").is("ok")
	s.do("GET /v1/ns/instance?"+teaAt1, "").has("200", `"enabled":false`)
	s.do("DELETE /v1/ns/instance?"+teaAt1, "").is("ok")
	s.do("GET /v1/ns/instance?"+teaAt1, "").has("404")
	s.do("POST /v1/ns/instance", teaAt1+"&ephemeral=false").is("ok")
	s.do("GET /v1/ns/instance?"+teaAt1, "").has("200", `"enabled":true`)
}

func TestInstancesThatLiveByBeats(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3)
	s, other := serve(t, cluster.Node("n1")), serve(t, cluster.Node("n2"))
	const beat = "PUT /v1/ns/instance/beat"
	s.do(beat, teaAt1).has("200", `"code":20404`)
	s.do("POST /v1/ns/instance", teaAt1+"&metadata=preserved.heart.beat.interval=7000,preserved.heart.beat.timeout=600000").is("ok")
	lease := s.lease()
	other.do(beat, teaAt1).is(`{"code":10200,"clientBeatInterval":7000,"lightBeatEnabled":true}`)
	other.do("POST /v1/ns/instance", teaAt1+"&weight=3&metadata=preserved.heart.beat.timeout=600000").is("ok")
	if s.lease() != lease {
		t.Error("a second registration has a lease of its own")
	}
	other.do("DELETE /v1/ns/instance?"+teaAt1, "").is("ok")
	s.do(beat, teaAt1).has("200", `"code":20404`)

	full := `{"ip":"127.0.0.1","port":1,"weight":4,"cluster":"DEFAULT","scheduled":true,"metadata":{"preserved.heart.beat.timeout":"600000"}}`
	s.do("PUT /v2/ns/instance/beat", tea+"&beat="+url.QueryEscape(full)).has("200", `{"code":10200`)
	s.eventually(teaList, "200", `"weight":4`, `"ephemeral":true`)

	s.do("POST /v1/ns/instance", teaAt1+"&metadata=preserved.heart.beat.interval=100,preserved.ip.delete.timeout=200").is("ok")
	s.eventually(teaList, "200", noHosts)
}

func TestABeatRenewsTheLease(t *testing.T) {
	s := soleSite(t)
	const brief = "&metadata=preserved.heart.beat.interval=1,preserved.heart.beat.timeout=8000"
	s.do("POST /v1/ns/instance", teaAt1+brief).is("ok")
	s.do("POST /v1/ns/instance", "serviceName=urn&ip=127.0.0.1&port=1"+brief).is("ok")
	testenv.Eventually(t, func() error {
		s.do("PUT /v1/ns/instance/beat", teaAt1).has("200", `"code":10200`)
		return s.do("GET /v1/ns/instance/list?serviceName=urn", "").mismatch("200", noHosts)
	})
	s.do(teaList, "").has("200", `"port":1`)
}

func TestServicesAndClusters(t *testing.T) {
	s := soleSite(t)
	const unchecked = "&clusterName=DEFAULT&checkPort=80&useInstancePort4Check=true&healthChecker=%7B%22type%22:%22NONE%22%7D"
	for _, request := range []string{"GET /v2/ns/service?", "PUT /v2/ns/service?", "DELETE /v2/ns/service?"} {
		s.do(request+tea, "").has("404", `"code":21008`)
	}
	s.do("PUT /v1/ns/cluster", tea+unchecked).has("404")
	s.do("POST /v1/ns/service", tea+"&protectThreshold=0.5&metadata=a=1&selector="+url.QueryEscape(`{"type":"none"}`)).is("ok")
	s.do("POST /v2/ns/service", tea).has("400", `"code":21007`)
	s.do("POST /v1/ns/instance", teaAt1+"&ephemeral=false").is("ok")
	s.do("DELETE /v1/ns/service?"+tea, "").has("409", "1 instances")

	s.do("PUT /v1/ns/health/instance", teaAt1+"&healthy=false").has("409", "NONE")
	s.do("PUT /v1/ns/cluster", tea+unchecked).is("ok")
	s.do("PUT /v2/ns/health/instance", teaAt1+"&healthy=false").is(okInV2)
	s.do("PUT /v1/ns/health/instance", tea+"&ip=127.0.0.1&port=2&healthy=false").has("404")
	s.do("GET /v1/ns/instance?"+teaAt1, "").has("200", `"healthy":false`)
	s.do(teaList, "").has("200", `"healthy":true`, `"reachProtectionThreshold":true`)

	const checker = `{"type":"HTTP","path":"/up","headers":"A:1|B:2","expectedResponseCode":204}`
	s.do("PUT /v1/ns/cluster", tea+"&clusterName=east&healthChecker="+url.QueryEscape(checker)).is("ok")
	s.do("PUT /v2/ns/service", tea+"&protectThreshold=0.25").is(okInV2)
	s.do("GET /v1/ns/service?"+tea, "").has("200", `"name":"tea"`, `"protectThreshold":0.25`, `"clusters":[{"name":"DEFAULT"`, `"NONE"`, checker)
	s.do("GET /v2/ns/service?"+tea, "").has("200", `"serviceName":"tea"`, `"clusterMap":{"DEFAULT":`)

	s.do("POST /v1/ns/service", "serviceName=urn").is("ok")
	s.do("GET /v1/ns/service/list?pageNo=2&pageSize=1", "").is(`{"count":2,"doms":["urn"]}`)
	s.do("DELETE /v1/ns/service?serviceName=urn", "").is("ok")
	s.do("GET /v2/ns/service/list", "").has("200", `"data":{"count":1,"services":["tea"]}`)
}

func TestSwitchesAndStatus(t *testing.T) {
	s := soleSite(t)
	s.do("PUT /v1/ns/operator/switches", "entry=healthCheckTimes&value=5").is("ok")
	s.do("GET /v1/ns/operator/switches", "").has("200", `"healthCheckEnabled":false,"checkTimes":5`)
	s.do("PUT /v2/ns/operator/switches", "entry=healthCheckEnabled&value=true").is(okInV2)
	s.do("GET /v2/ns/operator/switches", "").has("200", `"healthCheckEnabled":true,"checkTimes":5`)
	s.do("GET /v1/ns/operator/metrics", "").is(`{"status":"UP"}`)
	s.do("GET /v1/console/health/readiness", "").is("OK")
	check(t, s.node.Close())
	s.do("GET /v1/ns/operator/metrics", "").is(`{"status":"DOWN"}`)
	s.do("GET /v1/console/health/readiness", "").has("503")
	s.do("GET /v1/console/health/liveness", "").is("OK")
}
