package security_test

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func text(dir, name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }

func rewrite(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func mentions(err error, cause string) error {
	if !strings.Contains(fmt.Sprint(err), cause) {
		return fmt.Errorf("got %v, want an error that mentions %q", err, cause) //nolint:errorlint // It may be nil.
	}
	return nil
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err := mentions(err, cause); err != nil {
		t.Error(err)
	}
}

func shownBy(config *tls.Config) (state tls.ConnectionState) {
	for _, own := range config.Certificates {
		state.PeerCertificates = append(state.PeerCertificates, own.Leaf)
	}
	return state
}

func TestPeersAreJudgedByAuthorityTimeAndCluster(t *testing.T) {
	t.Parallel()
	authority := securitytest.New(t)
	n1 := must(security.Load(authority.Node("n1"), nil))
	if node, err := n1.Peer(shownBy(authority.PeerTLS("n2"))); node != "n2" {
		t.Errorf("n2 is taken for %q, %v", node, err)
	}
	causes := map[string]string{"missing": "no certificate", "expired": "expired", "namesake": "unknown authority", "other cluster": `for cluster "other"`}
	for name, config := range authority.BadPeers("n3") {
		_, err := n1.Peer(shownBy(config))
		wantError(t, err, causes[name])
	}
}

func TestRevocationsSurviveABadLineAndALostFile(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer // Only the calls below write to it.
	authority := securitytest.New(t)
	authority.Revoke("n1", "read")
	dir := authority.Node("n1")
	n1 := must(security.Load(dir, slog.New(slog.NewTextHandler(&log, nil))))
	authority.Revoke("n1", "someone@example", "write")
	awaitLog(t, n1, &log, "line 1 is not")
	if err := os.Remove(filepath.Join(dir, security.RevokedFile)); err != nil {
		t.Fatal(err)
	}
	awaitLog(t, n1, &log, "no such file")
	for _, role := range []security.Role{security.Read, security.Write} {
		_, err := n1.Authorize(authority.Token(role), role)
		wantError(t, err, "revoked")
	}

	authority.Revoke("n1")
	rewrite(t, dir, security.CAFile, text(securitytest.New(t).Dir, security.CAFile))
	awaitLog(t, n1, &log, "does not trust its own certificate")
	must(n1.Authorize(authority.Token(security.Read), security.Read))
}

func awaitLog(t *testing.T, c *security.Credentials, log *bytes.Buffer, logged string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		c.Expires()
		return mentions(errors.New(log.String()), logged)
	})
}

func TestTokens(t *testing.T) {
	t.Parallel()
	authority := securitytest.New(t)
	n1, token := must(security.Load(authority.Node("n1"), nil)), authority.Token(security.Write)
	if grant, err := n1.Authorize(token, security.Read); err != nil || grant.Holder != "write" || grant.Role != security.Write {
		t.Errorf("got %+v, %v", grant, err)
	}
	for _, need := range []security.Role{security.Admin, "", "root"} {
		if _, err := n1.Authorize(token, need); !errors.Is(err, processors.Forbidden) {
			t.Errorf("as %q: %v", need, err)
		}
	}
	bad := authority.BadTokens()
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(token, ".")[1] + "."
	bad["unsigned"] = securitytest.BadToken{Token: unsigned, Cause: "not signed"}
	bad["long"] = securitytest.BadToken{Token: strings.Repeat("x", 1<<20), Cause: "over 4 KiB"}
	for name, b := range bad {
		if _, err := n1.Authorize(b.Token, security.Read); !errors.Is(err, processors.Unauthorized) || mentions(err, b.Cause) != nil {
			t.Errorf("the %s token: %v", name, err)
		}
	}
}

func TestATokenThatWasGoodStillExpires(t *testing.T) {
	t.Parallel()
	authority := securitytest.New(t)
	n1, expires := must(security.Load(authority.Node("n1"), nil)), time.Now().Add(3*time.Second).Truncate(time.Second)
	ctx, stop := n1.WhileAuthorized(t.Context(), must(authority.IssueToken(security.Grant{Holder: "brief", Role: security.Read, Expires: expires})), security.Read)
	defer stop()
	if <-ctx.Done(); time.Now().Before(expires) {
		t.Error("the context has ended early")
	}
}

func TestFilesAreReloadedAndBadOnesChangeNothing(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer // Only the calls below write to it.
	authority := securitytest.New(t)
	dir, token := authority.Node("n1"), authority.Token(security.Read)
	n1, renewed := must(security.Load(dir, slog.New(slog.NewTextHandler(&log, nil)))), time.Now().Add(99*time.Hour).Truncate(time.Second)
	must(authority.IssueNode("n1", nil, renewed))
	awaitLog(t, n1, &log, "tls.crt and tls.key")
	for _, name := range []string{security.KeyFile, security.CertFile} {
		rewrite(t, dir, name, text(authority.Node("n2"), name))
	}
	rewrite(t, dir, security.CAFile, text(dir, security.CAFile)[:100])
	authority.Revoke("n1", "read")
	awaitLog(t, n1, &log, "files=revoked")
	awaitLog(t, n1, &log, "cut short")
	awaitLog(t, n1, &log, "this node is troupe://default/n1")

	_, err := n1.Authorize(token, security.Read)
	wantError(t, err, "revoked")
	if _, err := n1.Peer(shownBy(authority.PeerTLS("n2"))); err != nil || !n1.Expires().Equal(renewed) {
		t.Errorf("the certificate ends at %v, not %v, or a peer is refused: %v", n1.Expires(), renewed, err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	authority := securitytest.New(t)
	dir := authority.Node("n1")
	authority.Revoke("n1", "# lost laptop", "", " read\t# since May", "n3")
	for _, name := range []string{security.CAFile, security.CertFile, security.KeyFile, security.TokenKeysFile, security.RevokedFile} {
		rewrite(t, dir, name, "\uFEFF"+strings.ReplaceAll(strings.TrimSpace(text(dir, name)), "\n", "\r\n"))
	}
	n1 := must(security.Load(dir, nil))
	_, err := n1.Authorize(authority.Token(security.Read), security.Read)
	wantError(t, err, "revoked")
	_, err = n1.Peer(shownBy(authority.PeerTLS("n3")))
	wantError(t, err, "revoked")
}

func TestLoadNamesTheFileAtFault(t *testing.T) {
	t.Parallel()
	authority, stranger := securitytest.New(t), securitytest.New(t).Node("n1")
	for i, c := range []struct{ file, text, cause string }{
		{security.CAFile, "", "ca.crt: it has no PEM block"},
		{security.CAFile, text(stranger, security.CAFile), "unknown authority"},
		{security.KeyFile, text(stranger, security.KeyFile), "does not match"},
		{security.TokenKeysFile, text(stranger, security.KeyFile), "tokens.pub: PEM block 1, a PRIVATE KEY"},
		{security.RevokedFile, "n2, n3", "revoked: line 1"},
		{security.RevokedFile, "\xff\xfen\x002\x00", "UTF-8"},
	} {
		dir := authority.Node(fmt.Sprint("n", i))
		rewrite(t, dir, c.file, c.text)
		_, err := security.Load(dir, nil)
		wantError(t, err, c.cause)
	}
	_, err := security.Load(must(authority.IssueNode("late", nil, time.Now().Add(-time.Minute))), nil)
	wantError(t, err, "expired")
}

func TestAuthority(t *testing.T) {
	t.Parallel()
	dir, soon := filepath.Join(t.TempDir(), "certs"), time.Now().Add(time.Hour)
	if _, err := security.OpenAuthority(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent authority gives %v", err)
	}
	must(must(security.NewAuthority(dir, "My_shop")).IssueNode("n_1", []string{"n1.example", "10.0.0.1"}, soon))
	_, err := security.NewAuthority(dir, "My_shop")
	wantError(t, err, "already")

	again := must(security.OpenAuthority(dir))
	renewed := must(security.Load(must(again.IssueNode("n_1", nil, soon)), nil))
	leaf := must(renewed.ServerTLS().GetCertificate(nil)).Leaf
	if err := errors.Join(leaf.VerifyHostname("n1.example"), leaf.VerifyHostname("10.0.0.1")); err != nil || renewed.Cluster() != "My_shop" {
		t.Errorf("a renewal for %s: %v", renewed.Cluster(), err)
	}
	_, err = again.IssueNode("../n2", nil, soon)
	wantError(t, err, "node name")
	_, err = again.IssueNode("n2", []string{"https://n2"}, soon)
	wantError(t, err, "neither a host name")
	_, err = again.IssueNode("n2", nil, soon.AddDate(11, 0, 0))
	wantError(t, err, "outlast")
	for _, path := range append(must(filepath.Glob(dir+"/*")), append(must(filepath.Glob(dir+"/*/*")), dir)...) {
		if mode := must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s is %v", path, mode)
		}
	}
}
