package httpapi_test

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

// securedSite is ready only if it is the one node.
func securedSite(t *testing.T, nodes int) (site, securitytest.Authority) {
	authority := securitytest.New(t)
	cluster := testenv.New(t, testenv.Config{
		Nodes: nodes, Definitions: []processors.Definition{kv.Definition}, Configure: func(c *troupe.Config) { c.Certs = authority.Node(c.ID) },
	})
	s := serve(t, cluster.Start("n1"), listen(t))
	if s.tls = authority.ClientTLS(); nodes == 1 {
		cluster.WaitReady()
	}
	return s, authority
}

func bearer(token string) string { return "Authorization: Bearer " + token }

var rolesNeeded = map[string]security.Role{
	"POST " + get: security.Read, "GET /v1/groups/none/watch": security.Read, "GET /v1/groups": security.Read, "GET /v1/events?no": security.Read,
	"GET /metrics": security.Read, "GET /v1/members": security.Read, "GET /v1/groups/kv/members": security.Read, "GET /v1/groups/kv/inspect": security.Read,

	"POST " + put: security.Write,

	"POST /v1/backup": security.Admin, "GET /debug/pprof/heap": security.Admin,
	"POST /v1/members/remove": security.Admin, "POST /v1/members/replace": security.Admin, "POST /v1/members/drain": security.Admin,
	"POST /v1/members/activate": security.Admin, "POST /v1/groups/kv/place": security.Admin, "POST /v1/groups/none/transfer": security.Admin,
	"POST /v1/groups/kv/skip": security.Admin, "POST /v1/groups/none/recreate": security.Admin, "POST /v1/groups/kv/snapshot": security.Admin,
}

func TestEachRouteNeedsAGoodTokenAndItsRole(t *testing.T) {
	t.Parallel()
	s, authority := securedSite(t, 1)
	bad := authority.BadTokens()
	for route, need := range rolesNeeded {
		method, target, _ := strings.Cut(route, " ")
		for name, b := range bad {
			refusal := s.do(method, target, "", bearer(b.Token))
			refusal.wantFailure(t, http.StatusUnauthorized, processors.Unauthorized, b.Cause)
			if refusal.header.Get("WWW-Authenticate") != "Bearer" || b.Token != "" && strings.Contains(refusal.body, b.Token) {
				t.Errorf("%s with the %s token: %+v", route, name, refusal)
			}
		}
		for _, role := range []security.Role{security.Read, security.Write, security.Admin} {
			got := s.do(method, target, "", bearer(authority.Token(role)))
			if refused := got.status == http.StatusForbidden; got.status == http.StatusUnauthorized || refused == role.Includes(need) {
				t.Errorf("%s as %s: %d %.200s", route, role, got.status, got.body)
			}
		}
	}
	for _, open := range []string{"/healthz", "/readyz", "/console/"} {
		if got := s.do("GET", open, "", "Host: troupe.example"); got.status != http.StatusOK {
			t.Errorf("%s: %+v", open, got)
		}
	}
}

func TestOnlyATokenLearnsWhyANodeIsNotReady(t *testing.T) {
	t.Parallel()
	s, authority := securedSite(t, 3)
	s.do("GET", "/readyz", "").wantFailure(t, 503, processors.Unavailable, "ask with a token")
	s.do("GET", "/readyz", "", bearer(authority.Token(security.Read))).wantFailure(t, 503, processors.Unavailable, "has no leader")
}

func securedClient(t *testing.T, s site, trusting *tls.Config, token string) *httpapi.Client {
	client, err := httpapi.NewClient(s.address, httpapi.Access{Roots: trusting.RootCAs, Token: token})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestRevokingATokenEndsItsStreams(t *testing.T) {
	t.Parallel()
	s, authority := securedSite(t, 1)
	var last error
	for _, last = range securedClient(t, s, s.tls, authority.Token(security.Read)).Watch(t.Context(), "kv", processors.Watch{}) {
		authority.Revoke("n1", "read")
	}
	wantError(t, last, processors.Unauthorized, "revoked")
	for _, last = range securedClient(t, s, s.tls, authority.Token(security.Write)).Events(t.Context()) {
		authority.Revoke("n1", "write")
	}
	wantError(t, last, processors.Unavailable, "has ended")
}

func TestClientSaysWhatIsWrongWithItsAccess(t *testing.T) {
	t.Parallel()
	s, authority := securedSite(t, 1)
	write, token := &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"n","delta":1}`)}, authority.Token(security.Write)
	_, err := clientOf(t, s.address).Write(t.Context(), write)
	wantError(t, err, processors.Unauthorized, "takes only TLS")
	_, err = securedClient(t, s, securitytest.New(t).ClientTLS(), token).Write(t.Context(), write)
	wantError(t, err, processors.Unavailable, "not trusted")
	_, err = httpapi.NewClient("http://"+s.address, httpapi.Access{Token: token})
	wantError(t, err, processors.Invalid, "https://")
	if result, err := securedClient(t, s, s.tls, token).Write(t.Context(), write); string(result) != `{"value":1}` {
		t.Errorf("the first write that counts gives %s, %v", result, err)
	}
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	if got := s.do("GET", "/debug/pprof/goroutine?debug=1", ""); !strings.Contains(got.body, "httpapi.api.profile") {
		t.Errorf("the goroutines are %.200s", got.body)
	}
	if got := s.do("GET", "/debug/pprof/profile?seconds=1", ""); got.status != http.StatusOK || !strings.HasPrefix(got.body, "\x1f\x8b") {
		t.Errorf("the CPU profile is %d %.200q", got.status, got.body)
	}
	s.do("GET", "/debug/pprof/cmdline", "").wantFailure(t, 404, processors.NotFound, "no profile")
	s.do("GET", "/debug/pprof/profile", "", "Sec-Fetch-Site: cross-site").wantFailure(t, 403, processors.Forbidden, "another origin")
}

func TestNestingIsLimited(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	nested := func(depth int) string { return strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) }
	s.do("POST", put, `{"key":"deep","value":`+nested(processors.MaxNesting)+`}`).wantBody(t, `{"version":1}`)
	s.do("POST", put, `{"key":"text","value":"`+nested(5*processors.MaxNesting)+`"}`).wantBody(t, `{"version":2}`)
	s.do("POST", put, `{"key":"deep","value":`+nested(processors.MaxNesting+1)+`}`).wantFailure(t, 413, processors.TooLarge, "nested")
	_, err := troupe.Write(t.Context(), s.node, kv.Put, kv.PutRequest{Key: "deep", Value: []byte(nested(processors.MaxNesting + 1))})
	wantError(t, err, processors.TooLarge, "nested")
}
