// Package securitytest gives tests a cluster's credentials, and the bad ones that every listener must refuse.
package securitytest

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/security"
)

// Authority fails its test on any error.
type Authority struct {
	*security.Authority
	Dir string
	t   testing.TB
	// other is that of another cluster. The nodes trust it too, as they would a company's.
	other *Authority
}

// New makes an authority for the cluster "default".
func New(t testing.TB) Authority {
	a := newAuthority(t, "default")
	a.other = new(newAuthority(t, "other"))
	return a
}

func newAuthority(t testing.TB, cluster string) Authority {
	a := Authority{Dir: t.TempDir(), t: t}
	var err error
	a.Authority, err = security.NewAuthority(a.Dir, cluster)
	a.must(err)
	return a
}

func (a Authority) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func tomorrow() time.Time  { return time.Now().Add(24 * time.Hour) }
func minuteAgo() time.Time { return time.Now().Add(-time.Minute) }

// Node returns a node's directory, and issues it if there is none.
func (a Authority) Node(id string) string {
	dir := filepath.Join(a.Dir, id)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		a.must(os.Mkdir(dir, 0o700))
		for _, name := range []string{security.CAFile, security.TokenKeysFile} {
			trusted, err := os.ReadFile(filepath.Join(a.other.Dir, name))
			a.must(errors.Join(err, os.WriteFile(filepath.Join(dir, name), trusted, 0o600)))
		}
		a.issue(id, tomorrow())
	}
	return dir
}

func (a Authority) issue(id string, expires time.Time) string {
	dir, err := a.IssueNode(id, nil, expires)
	a.must(err)
	return dir
}

// Token is held under the name of its role.
func (a Authority) Token(role security.Role) string { return a.token(role, tomorrow()) }

func (a Authority) token(role security.Role, expires time.Time) string {
	token, err := a.IssueToken(security.Grant{Holder: string(role), Role: role, Expires: expires})
	a.must(err)
	return token
}

// Revoke has a node refuse these names, and no others.
func (a Authority) Revoke(node string, names ...string) {
	a.must(os.WriteFile(filepath.Join(a.Node(node), security.RevokedFile), []byte(strings.Join(names, "\n")), 0o600))
}

// ClientTLS trusts the authority.
func (a Authority) ClientTLS() *tls.Config {
	roots, err := security.LoadRoots(filepath.Join(a.Dir, security.CAFile))
	a.must(err)
	return &tls.Config{RootCAs: roots, ServerName: "localhost"}
}

// BadToken is one that a node must refuse, with words from its reason.
type BadToken struct{ Token, Cause string }

// BadTokens are by name. Each would be an admin's.
func (a Authority) BadTokens() map[string]BadToken {
	weak, strong := a.Token(security.Read), a.Token(security.Admin)
	return map[string]BadToken{
		"missing":       {"", "token is needed"},
		"malformed":     {"hunter2", "malformed"},
		"wrong":         {strong[:strings.LastIndex(strong, ".")] + weak[strings.LastIndex(weak, "."):], "not signed"},
		"expired":       {a.token(security.Admin, minuteAgo()), "expired"},
		"namesake":      {New(a.t).Token(security.Admin), "not signed"},
		"other cluster": {a.other.Token(security.Admin), "for another cluster"},
	}
}

// PeerTLS shows the certificate of a node, and takes any.
func (a Authority) PeerTLS(id string) *tls.Config { return a.showing(a.Node(id)) }

func (a Authority) showing(dir string) *tls.Config {
	own, err := tls.LoadX509KeyPair(filepath.Join(dir, security.CertFile), filepath.Join(dir, security.KeyFile))
	a.must(err)
	return &tls.Config{Certificates: []tls.Certificate{own}, InsecureSkipVerify: true}
}

// BadPeers are by name. Each would be the node id, which the test must not use otherwise.
func (a Authority) BadPeers(id string) map[string]*tls.Config {
	return map[string]*tls.Config{
		"missing":       {InsecureSkipVerify: true},
		"expired":       a.showing(a.issue(id, minuteAgo())),
		"namesake":      New(a.t).PeerTLS(id),
		"other cluster": a.showing(a.other.issue(id, tomorrow())),
	}
}
