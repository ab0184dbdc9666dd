package embedded_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

type secured struct {
	securitytest.Authority
	t       *testing.T
	log     *logBuffer
	members []member
}

func startSecured(t *testing.T, nodes int) secured {
	s, c := secured{Authority: securitytest.New(t), t: t, log: &logBuffer{}}, config(nodes)
	c.Configure = func(c *troupe.Config) { c.Certs = s.Node(c.ID) }
	for _, node := range testenv.Start(t, c).Nodes() {
		s.members = append(s.members, start(t, node, s.log))
	}
	return s
}

func (s secured) as(role security.Role, more ...nats.Option) *audience {
	return listen(s.t, s.members[0].server, append([]nats.Option{
		nats.Secure(s.ClientTLS()), nats.Token(s.Token(role)), nats.CustomInboxPrefix("_INBOX_" + string(role)),
	}, more...)...)
}

// refused reports whether the server has objected to what was last done.
func refused(t *testing.T, client *audience, subject string) bool {
	must(t, client.Flush())
	return errors.Is(client.LastError(), nats.ErrPermissionViolation) && strings.Contains(client.LastError().Error(), `"`+subject+`"`)
}

var (
	addSubject = bridge.WriteSubject("default", "kv", "add")
	getSubject = bridge.ReadSubject("default", "kv", "get")
	forged     = bridge.EventSubject("default", "kv", events.LeaderStart)
)

func (a *audience) call(subject, payload string) (string, error) {
	reply, err := a.Request(subject, []byte(payload), patience)
	if err != nil {
		return "", err
	}
	result, err := bridge.Result(reply)
	return string(result), err
}

func TestClientsNeedTLSAndAGoodToken(t *testing.T) {
	t.Parallel()
	s := startSecured(t, 1)
	address := s.members[0].server.URL()
	for name, bad := range s.BadTokens() {
		for _, credentials := range []nats.Option{nats.Token(bad.Token), nats.UserInfo(bad.Token, "")} {
			if _, err := nats.Connect(address, nats.Secure(s.ClientTLS()), credentials); !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("the %s token: %v", name, err)
			}
		}
		if log := s.log.String(); !strings.Contains(log, bad.Cause) || strings.Contains(log, "eyJ") {
			t.Errorf("after the %s token, the log has no reason, or has a token:\n%s", name, log)
		}
	}
	plain, err := net.Dial("tcp", strings.TrimPrefix(address, "nats://"))
	must(t, err)
	defer plain.Close()
	fmt.Fprintf(plain, "CONNECT {\"auth_token\":%q}\r\nPING\r\n", s.Token(security.Admin))
	for lines := bufio.NewScanner(plain); lines.Scan(); {
		if lines.Text() == "PONG" {
			t.Fatal("a client without TLS is served")
		}
	}
}

func TestATokenAllowsItsRoleAndNoMore(t *testing.T) {
	t.Parallel()
	s := startSecured(t, 1)
	reader, writer, admin := s.as(security.Read), s.as(security.Write), s.as(security.Admin)
	must(t, reader.Publish(addSubject, []byte(`{"key":"n","delta":100}`)))
	if !refused(t, reader, addSubject) {
		t.Error("a reader may write")
	}
	if sum, err := writer.call(addSubject, `{"key":"n","delta":1}`); sum != `{"value":1}` {
		t.Errorf("the write gives %s, %v", sum, err)
	}
	if got, err := reader.call(getSubject, `{"key":"n"}`); !strings.Contains(got, `"value":1,`) {
		t.Errorf("the read gives %s, %v", got, err)
	}
	if _, err := admin.call(bridge.WriteSubject("default", "_catalogue", "remove"), `{}`); !errors.Is(err, processors.Forbidden) {
		t.Errorf("maintenance gives %v", err)
	}
	for _, subject := range []string{addSubject, ">", "troupe.>", "troupe.default.*.kv.*"} {
		if _, err := admin.QueueSubscribeSync(subject, "troupe"); err != nil || !refused(t, admin, subject) {
			t.Errorf("a client may take %s: %v", subject, err)
		}
	}

	s.Revoke("n1", "write")
	testenv.Eventually(t, func() error { return wanted(writer.IsClosed(), "a revoked client is still connected") })
	reader.awaitSnapshot(t, s.members[0].node)
}

func TestRepliesArePrivateToTheirHolder(t *testing.T) {
	t.Parallel()
	s := startSecured(t, 1)
	writer, admin := s.as(security.Write), s.as(security.Admin)
	for _, subject := range []string{"_INBOX.>", "_INBOX.*", "_INBOX.*.*", "_INBOX_write.>", "*.*.*", "*.>"} {
		if _, err := admin.SubscribeSync(subject); err != nil || !refused(t, admin, subject) {
			t.Errorf("a client may overhear %s: %v", subject, err)
		}
	}
	if inbox := writer.NewInbox(); admin.Publish(inbox, nil) != nil || !refused(t, admin, inbox) {
		t.Error("a client may answer another")
	}

	must(t, writer.PublishRequest(addSubject, nats.NewInbox(), []byte(`{"key":"n","delta":100}`)))
	testenv.Eventually(t, func() error {
		return wanted(strings.Contains(s.log.String(), "prefix=_INBOX_HOLDER"), "the log does not say what a client with NATS's own inbox lacks")
	})
	if sum, err := writer.call(addSubject, `{"key":"n","delta":1}`); sum != `{"value":1}` {
		t.Errorf("after a write whose reply no one may hear, the next gives %s, %v", sum, err)
	}
}

func TestNoClientCanForgeAnEvent(t *testing.T) {
	t.Parallel()
	open, s := start(t, testenv.Start(t, config(1)).Node("n1"), &logBuffer{}), startSecured(t, 1)
	for node, client := range map[*troupe.Node]*audience{open.node: listen(t, open.server), s.members[0].node: s.as(security.Admin)} {
		// The snapshot's event comes after those of the node's start.
		client.awaitSnapshot(t, node)
		heard, err := client.SubscribeSync(forged)
		must(t, err)
		must(t, client.Publish(forged, []byte(`{"node":"forger"}`)))
		if !refused(t, client, forged) {
			t.Error("a client may publish an event")
		}
		must(t, client.PublishRequest(getSubject, forged, []byte(`{"key":"n"}`)))
		must(t, client.PublishMsg(&nats.Msg{Subject: getSubject, Header: nats.Header{"Nats-Trace-Dest": {forged}}}))
		_, err = client.call(getSubject, `{"key":"n"}`)
		must(t, err)
		client.awaitSnapshot(t, node)
		if pending, _, _ := heard.Pending(); pending > 0 {
			t.Error("a client has had something published as an event")
		}
	}
}

func TestClientsOutlastAChangeOfRoutes(t *testing.T) {
	t.Parallel()
	s := startSecured(t, 3)
	client := s.as(security.Read, nats.UserInfo("someone", ""))
	client.awaitSnapshot(t, s.members[2].node)
	reloads := func() int { return strings.Count(s.log.String(), `Reloaded server configuration " node=n1`) }
	testenv.Eventually(t, func() error { return wanted(reloads() == 2, "n1 has not got both routes") })
	plain, err := net.Dial("tcp", strings.TrimPrefix(s.members[0].server.URL(), "nats://"))
	must(t, err)
	defer plain.Close()
	_, err = bufio.NewReader(plain).ReadString('\n')
	must(t, err)
	opening := tls.Client(plain, s.ClientTLS())
	must(t, opening.Handshake())

	s.members[2].server.Close()
	testenv.Eventually(t, func() error { return wanted(reloads() == 3, "n1 has not dropped the route") })

	fmt.Fprintf(opening, "CONNECT {\"verbose\":false,\"auth_token\":%q}\r\nSUB _INBOX_read.x 1\r\nPING\r\n", s.Token(security.Read))
	for lines := bufio.NewScanner(opening); lines.Text() != "PONG"; {
		// On a slow machine, the server may have tired of waiting for the token.
		if !lines.Scan() || strings.Contains(lines.Text(), "Violation") {
			t.Fatalf("the client that was still connecting gets %q, %v", lines.Text(), lines.Err())
		} else if strings.Contains(lines.Text(), "Timeout") {
			break
		}
	}
	client.awaitSnapshot(t, s.members[1].node)
}

func wanted(holds bool, otherwise string) error {
	if !holds {
		return errors.New(otherwise)
	}
	return nil
}

func TestRoutesNeedAPeersCertificate(t *testing.T) {
	t.Parallel()
	s := startSecured(t, 3)
	client := s.as(security.Read)
	for _, m := range s.members {
		client.awaitSnapshot(t, m.node)
	}
	announced, err := s.members[1].node.Backstage().Transport.Announced(t.Context(), "n1", "nats-route")
	must(t, err)
	route, err := url.Parse(announced)
	must(t, err)
	greeted := func(config *tls.Config) error {
		conn, err := tls.Dial("tcp", route.Host, config)
		if err == nil {
			defer conn.Close()
			must(t, conn.SetDeadline(time.Now().Add(patience)))
			_, err = conn.Read(make([]byte, 1))
		}
		return err
	}
	must(t, greeted(s.PeerTLS("n4")))
	for name, config := range s.BadPeers("n5") {
		if err := greeted(config); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("the %s certificate: %v", name, err)
		}
	}
	if password, _ := route.User.Password(); strings.Contains(s.log.String(), password) || strings.Contains(s.log.String(), "level=WARN") {
		t.Errorf("the log has a password or a warning:\n%s", s.log)
	}
}
