package app_test

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/testenv"
)

func TestCertsAndTokensFromTheCommandLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for nodes, cause := range map[string]string{"n1,n2": "has no authority", "n1=a,n2=b/c": "neither a host name"} {
		out, _ := command(t, "certs", "--dir", dir, nodes).CombinedOutput()
		if made, _ := os.ReadDir(dir); !strings.Contains(string(out), cause) || len(made) > 0 {
			t.Errorf("certs %s makes %v, and prints %s", nodes, made, out)
		}
	}
	run(t, "", "certs", "--dir", dir, "--cluster", "shop", "n1=127.0.0.2:7471, n2")
	token := run(t, "", "token", "billing", "--role", "write", "--dir", dir)
	check(t, os.WriteFile(in("billing.token"), []byte("\uFEFF"+token+"\r\n"), 0o600))
	node := serve(t, "--data", t.TempDir(), "--certs", in("n1"), "--log-level", "debug")

	calling := func(tokenFile string, args ...string) string {
		access := []string{"--server", strings.TrimPrefix(node.HTTP, "http://"), "--ca", in("ca.crt"), "--token-file", tokenFile}
		out, _ := command(t, append(args, access...)...).CombinedOutput()
		return string(out)
	}
	for _, c := range []struct{ tokenFile, command, want string }{
		{in("billing.token"), "write tally count 2", "2\n"},
		{in("read.token"), "write tally count 2", "forbidden: this needs the role write"},
		{in("write.token"), "group snapshot kv", "forbidden: this needs the role admin"},
		{in("admin.token"), "group snapshot kv", "n1"},
		{"", "status", "unauthorized: a token is needed"},
		{token, "status", "invalid: --token-file must name a file"},
		{in("ca.crt"), "status", "must hold a token and nothing else"},
	} {
		if got := calling(c.tokenFile, strings.Fields(c.command)...); !strings.Contains(got, c.want) || strings.Contains(got, token) {
			t.Errorf("%s gives %q, want %q", c.command, got, c.want)
		}
	}
	if log := node.Log(); !strings.Contains(log, `"holder":"admin"`) || strings.Contains(log, "eyJ") || strings.Contains(log, "PRIVATE") {
		t.Errorf("the log does not name the admin, or has a secret:\n%s", log)
	}
}

func TestCredentialsForAnOutsideNATS(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-token"
	authority := securitytest.New(t)
	outside, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, Authorization: secret, TLSTimeout: patience.Seconds(), AuthTimeout: patience.Seconds(),
		TLSConfig: &tls.Config{
			Certificates: authority.PeerTLS("nats").Certificates, ClientCAs: authority.ClientTLS().RootCAs, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	})
	check(t, err)
	outside.Start()
	t.Cleanup(outside.Shutdown)
	if !outside.ReadyForConnections(patience) {
		t.Fatal("the NATS server has not started")
	}
	own, tokenFile := authority.Node("client"), filepath.Join(t.TempDir(), "token")
	ca, cert, key := filepath.Join(own, "ca.crt"), filepath.Join(own, "tls.crt"), filepath.Join(own, "tls.key")
	check(t, os.WriteFile(tokenFile, []byte("outdated\n"), 0o600))
	node := serve(t, "--data", t.TempDir(), "--nats", outside.ClientURL(), "--nats-token-file", tokenFile, "--nats-ca", ca, "--nats-cert", cert, "--nats-key", key)
	testenv.Eventually(t, func() error {
		if !strings.Contains(node.Log(), "Authorization Violation") {
			return errors.New("the node has not said that it is refused")
		}
		return nil
	})

	check(t, os.WriteFile(tokenFile, []byte(secret+"\n"), 0o600))
	client, err := nats.Connect(outside.ClientURL(), nats.Token(secret), nats.RootCAs(ca), nats.ClientCert(cert, key), nats.Timeout(patience))
	check(t, err)
	defer client.Close()
	testenv.Eventually(t, func() error {
		_, err := client.Request(bridge.MetaSubject("default"), nil, patience)
		return err
	})
	if strings.Contains(node.Log(), secret) {
		t.Error("the log has the token")
	}
}
