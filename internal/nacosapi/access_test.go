package nacosapi

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc/metadata"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

var roles = []security.Role{security.Read, security.Write, security.Admin}

// nodeLog is what a node has logged.
type nodeLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *nodeLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *nodeLog) has(part string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), part)
}

// tokenStart is how every JWT begins.
const tokenStart = "eyJhbGci"

type securedSite struct {
	site
	securitytest.Authority
	log *nodeLog
}

// secure gives a site that is ready only if it is the one node. It fails the test if a token is logged.
func secure(t *testing.T, nodes int, l limits) securedSite {
	t.Parallel()
	s := securedSite{Authority: securitytest.New(t), log: new(nodeLog)}
	t.Cleanup(func() {
		if s.log.has(tokenStart) {
			t.Error("a token is in the log")
		}
	})
	cluster := testenv.New(t, testenv.Config{
		Nodes: nodes, Definitions: append([]processors.Definition{config.Definition}, naming.Definitions...),
		Configure: func(c *troupe.Config) {
			c.Certs, c.Logger = s.Node(c.ID), slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		},
	})
	s.site = serveWithin(t, cluster.Start("n1"), l)
	if s.tls = s.ClientTLS(); nodes == 1 {
		cluster.WaitReady()
		write(t, s.node, naming.ReplaceSwitches, naming.Switches{ChecksOff: true})
	}
	return s
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func (s securedSite) connectWith(token string) *client {
	c := s.connect()
	c.token = token
	return c
}

func (a answer) lacks(part string) {
	a.t.Helper()
	if strings.Contains(fmt.Sprint(a.body, a.header), part) {
		a.t.Errorf("%.200s: the answer has %q: %.600s", a.request, part, a.body)
	}
}

// roleOfRoute states the rule apart from the table.
func roleOfRoute(name string) security.Role {
	switch {
	case strings.HasSuffix(name, "/login") || strings.Contains(name, "/console/health/"):
		return anyone
	case strings.HasPrefix(name, "GET ") || strings.HasSuffix(name, "/listener"):
		return security.Read
	case strings.HasSuffix(name, "/raft"):
		return security.Admin
	}
	return security.Write
}

func TestEachRouteNeedsAGoodTokenAndItsRole(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	bad := s.BadTokens()
	for _, name := range append(slices.Collect(maps.Keys(s.server.api.table())), "GET /nacos/v1/auth/users") {
		request, need := strings.Replace(name, "/nacos", "", 1), roleOfRoute(name)
		if need == anyone {
			if strings.HasPrefix(request, "GET") {
				s.do(request, "").has("200", "OK")
			}
			continue
		}
		shape := ""
		if strings.Contains(name, "/v2/") {
			shape = `{"code":10001,`
		}
		for _, b := range bad {
			s.do(request+"?accessToken="+b.Token, "").has("403", shape, b.Cause).lacks(tokenStart)
		}
		for _, role := range roles {
			if got := s.do(request, "", bearer(s.Token(role))); !role.Includes(need) {
				got.has("403", shape, "needs the role "+string(need))
			} else if !slices.Contains([]string{"200", "400", "501"}, got.kind) {
				t.Errorf("%s as %s: %s %s", request, role, got.kind, got.body)
			}
		}
	}
	if !s.log.has(`msg="admin request"`) || !s.log.has("holder=admin") {
		t.Error("an admin's requests have left no record")
	}
}

func TestEachMethodNeedsAGoodTokenAndItsRole(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	needs := map[string]security.Role{
		"ServerCheckRequest": anyone, "HealthCheckRequest": anyone,
		"ConfigQueryRequest": security.Read, "ConfigBatchListenRequest": security.Read,
		"ServiceQueryRequest": security.Read, "ServiceListRequest": security.Read, "SubscribeServiceRequest": security.Read,
		"ConfigPublishRequest": security.Write, "ConfigRemoveRequest": security.Write,
		"InstanceRequest": security.Write, "PersistentInstanceRequest": security.Write, "BatchInstanceRequest": security.Write,
	}
	const denied = `"resultCode":500,"errorCode":403,"success":false`
	bad := s.BadTokens()
	for kind := range methods {
		need, shape := needs[kind], errorResponse
		if need == anyone {
			s.connect().call(kind, "{}").has(strings.Replace(kind, "Request", "Response", 1), succeeded)
			continue
		}
		if strings.HasPrefix(kind, "Config") {
			shape = strings.NewReplacer("Request", "Response", "Batch", "ChangeBatch").Replace(kind)
		}
		for _, role := range roles {
			c := s.connectWith(s.Token(role))
			if got := c.call(kind, "{}"); role.Includes(need) {
				got.lacks(`"errorCode":403`)
			} else {
				got.has(shape, denied, "needs the role write")
			}
			for _, b := range bad { // An earlier good token does not speak for these.
				c.token = b.Token
				c.call(kind, "{}").has(shape, denied, b.Cause).lacks(tokenStart)
			}
		}
	}
}

func TestWhatDeclaresNoRoleIsClosed(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	if _, err := s.server.api.authorize(pass{token: s.Token(security.Admin)}, route{}.role); err == nil {
		t.Error("an admin is let in")
	}
}

func TestATokenIsTakenWhereClientsPutIt(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	const publish, a = "POST /v1/cs/configs?", "group=g&dataId=a&content=1"
	token := s.Token(security.Write)
	s.do(publish+"accessToken="+token, a).is("true")
	s.do(publish, a+"&accessToken="+token).is("true")
	s.do(publish, a, "accessToken: "+token).is("true")
	s.do(publish, a, bearer(token)).is("true")
	s.do(publish+"username=write&password="+token, a).is("true")
	s.do(publish+"username=admin&password="+token, a).has("403", "username")

	var reply payload
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	check(t, s.connect().conn.Invoke(ctx, "/Request/request", &payload{kind: "ServiceListRequest", body: []byte("{}")}, &reply))
	if reply.kind != "ServiceListResponse" {
		t.Errorf("a bearer token over gRPC gives %s", reply.body)
	}
}

func TestOnlyATokenHasALargeFormRead(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	const publish = "POST /v1/cs/configs"
	token := s.Token(security.Write)
	large := "group=g&dataId=a&content=" + strings.Repeat("x", maxFormBeforeToken)
	s.do(publish, large, bearer(token)).is("true")
	s.do(publish+"?accessToken="+token, large).is("true")
	s.do(publish, large+"&accessToken="+token).has("403", "in the URL or in a header")
	s.do("POST /v1/auth/login", large+"&username=write&password="+token).has("413")

	metadata := url.QueryEscape(`{"k":"` + strings.Repeat("茶", naming.MaxMetadata/3-1) + `"}`)
	s.do("POST /v1/ns/instance", teaAt1+"&ephemeral=false&metadata="+metadata+"&accessToken="+token).is("ok")

	// The server asks for a body only when it begins to read one.
	for _, refused := range []string{"hunter2", s.Token(security.Read)} {
		conn, err := tls.Dial("tcp", s.ports.HTTP.Addr().String(), s.tls)
		check(t, err)
		fmt.Fprintf(conn, "POST /nacos/v1/cs/configs?accessToken=%s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"+
			"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n", refused, maxRequest)
		if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 403 ") {
			t.Errorf("a token that may not write gets %q, %v", status, err)
		}
		check(t, conn.Close())
	}
}

func TestLogin(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	for _, request := range []string{"POST /v1/auth/login", "POST /v1/auth/users/login"} {
		for _, role := range roles {
			var got loginResult
			token := s.Token(role)
			check(t, json.Unmarshal([]byte(s.do(request+"?username="+string(role), "password="+token).has("200", "accessToken", "tokenTtl", "globalAdmin").body), &got))
			if left := time.Duration(got.Seconds) * time.Second; got.Token != token || got.Admin != (role == security.Admin) || left.Round(time.Hour) != 24*time.Hour {
				t.Errorf("%s gets %+v", role, got)
			}
		}
		for _, b := range s.BadTokens() {
			s.do(request, "username=admin&password="+url.QueryEscape(b.Token)).has("403", b.Cause).lacks(tokenStart)
		}
		token := s.Token(security.Read)
		s.do(request, "password="+token).has("403", "username")
		s.do(request, "username="+token+"&password="+token).has("403", "username").lacks(tokenStart)
	}
}

func TestBothPortsTakeOnlyTLS(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	s.tls = nil
	s.do("GET /v1/console/health/liveness", "").has("400", "HTTPS")
	if err := s.dial().invoke("ServerCheckRequest", "{}", new(payload)); err == nil {
		t.Error("gRPC answers in the clear")
	}
}

func TestOnlyATokenLearnsWhyANodeIsNotReady(t *testing.T) {
	s := secure(t, 3, defaultLimits)
	s.do("GET /v1/console/health/readiness", "").has("503", "ask with a token")
	s.do("GET /v1/console/health/readiness", "", bearer(s.Token(security.Read))).has("503", "no leader")
}

func TestWhatATokenHoldsEndsWithIt(t *testing.T) {
	for cause, end := range map[string]func(securedSite){
		"revoked": func(s securedSite) { s.Revoke("n1", "shop") },
		"expired": func(securedSite) {},
	} {
		t.Run(cause, func(t *testing.T) {
			s := secure(t, 1, defaultLimits)
			life := map[string]time.Duration{"revoked": time.Hour, "expired": 10 * time.Second}[cause]
			token, err := s.IssueToken(security.Grant{Holder: "shop", Role: security.Write, Expires: time.Now().Add(life)})
			check(t, err)
			owner, user := s.connectWith(token), s.connectWith(s.Token(security.Read))
			user.call("SubscribeServiceRequest", subscribeTea).has("SubscribeServiceResponse", succeeded)
			owner.register()
			user.await(servicePush, `"port":1`)
			polled := make(chan answer, 1)
			go func() { polled <- s.do(poll, listening("a g "), forLong, bearer(token)) }()
			s.awaitListened(1)

			end(s)
			(<-polled).has("403", cause)
			owner.await("end", cause)
			user.await(servicePush, noHosts)
			s.awaitConnections(1)
		})
	}
}

func TestAnotherTokenNeedsAnotherConnection(t *testing.T) {
	s := secure(t, 1, defaultLimits)
	c := s.connectWith(s.Token(security.Write))
	c.register()
	c.token = s.Token(security.Read)
	c.call("ServiceListRequest", "{}").has(errorResponse, `"errorCode":301`)
	c.await("end", errOtherToken.Error())
}

func TestAStrangerIsNotKeptForLong(t *testing.T) {
	l := defaultLimits
	l.tokenWait = 3 * time.Second
	s := secure(t, 1, l)
	known := s.connectWith(s.Token(security.Write))
	known.register()
	stranger := s.connectWith("hunter2")
	stranger.call("ServiceListRequest", "{}").has(errorResponse, "malformed")
	stranger.await("end", "good token")
	s.awaitConnections(1)
	known.register()
}

func TestAStrangerMaySendOnlySoMuch(t *testing.T) {
	l := defaultLimits
	l.tokenWait = time.Hour // On a busy machine, that limit could come first.
	s := secure(t, 1, l)
	large := `{"padding":"` + strings.Repeat("x", maxRequest*3/4) + `"}`
	known, stranger := s.connectWith(s.Token(security.Read)), s.connect()
	for range 3 {
		known.call("ServiceListRequest", large).has("ServiceListResponse", succeeded)
		_ = stranger.invoke("ServiceListRequest", large, new(payload)) // The last one is cut off.
	}
	stranger.await("end").lacks("good token")
}
