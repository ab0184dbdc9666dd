package browser

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/security"
)

// startSecureCluster returns the directory that "troupe certs" has made, and n1's URL.
func startSecureCluster(t *testing.T) (certs, origin string) {
	t.Helper()
	ids := []string{"n1", "n2", "n3"}
	var peers []string
	for _, id := range ids {
		address, err := local.ReserveAddress()
		check(t, err)
		peers = append(peers, id+"="+address)
	}
	certs = t.TempDir()
	command, err := local.Command("certs", "--dir="+certs, strings.Join(peers, ","))
	check(t, err)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("certs: %v\n%s", err, out)
	}
	for _, id := range ids {
		node, err := local.Serve(t.Context(), "--id="+id, "--data="+t.TempDir(), "--peers="+strings.Join(peers, ","), "--certs="+filepath.Join(certs, id))
		check(t, err)
		t.Cleanup(node.Kill)
		if id == "n1" {
			origin = strings.Replace(node.HTTP, "http://", "https://", 1)
		}
	}
	return certs, origin
}

// trust has Chromium accept the key in a node's directory, and no other.
func trust(t *testing.T, dir string) chromedp.ExecAllocatorOption {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, security.CertFile), filepath.Join(dir, security.KeyFile))
	check(t, err)
	sum := sha256.Sum256(pair.Leaf.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(sum[:]))
}

func TestSigningInOverTLS(t *testing.T) {
	t.Parallel()
	certs, origin := startSecureCluster(t)
	tokenOf := func(role string) string {
		token, err := os.ReadFile(filepath.Join(certs, role+".token"))
		check(t, err)
		return strings.TrimSpace(string(token))
	}
	reader, admin := tokenOf("read"), tokenOf("admin")
	const kept = `JSON.stringify([Object.values(sessionStorage), localStorage.length, document.cookie])`

	p := openConsole(t, origin, trust(t, filepath.Join(certs, "n1")))
	p.excuse("status of 401", "status of 403")
	wantKept := func(want string) {
		t.Helper()
		if got := eval[string](p, kept); got != want {
			t.Errorf("the browser keeps %s, want %s", got, want)
		}
	}
	p.await("h1", "^Sign in$")
	p.awaitCount("main [role=alert]", 0)
	p.fill("[type=password]", "wrong\r")
	p.await("main [role=alert]", "^unauthorized: ")
	p.behold("sign-in")
	wantKept(`[[],0,""]`)

	p.fill("[type=password]", reader+"\r")
	p.await(".summary", "^3 of 3 nodes reachable 2 groups healthy$")
	p.await(".badge", "^live$")
	p.await(`[data-series="writes"]`, "^writes 0$")
	wantKept(`[["` + reader + `"],0,""]`)
	p.do(chromedp.Reload())
	p.press("Snapshot all groups")
	p.press("Snapshot")
	p.await("dialog [role=alert]", "^forbidden: .*admin")
	p.press("Close")

	p.press("Sign out")
	p.await("h1", "^Sign in$")
	p.awaitCount("#matrix", 0)
	wantKept(`[[],0,""]`)

	p.fill("[type=password]", admin+"\r")
	p.press("Snapshot all groups")
	p.press("Snapshot")
	p.await("#notices", "Saved 6 snapshots of all groups")

	check(t, os.WriteFile(filepath.Join(certs, "n1", security.RevokedFile), []byte("admin\n"), 0o600))
	p.await("#sign-in [role=alert]", "^unauthorized: .*revoked")
	wantKept(`[[],0,""]`)

	if slices.ContainsFunc(p.requested(), func(url string) bool { return strings.Contains(url, reader) || strings.Contains(url, admin) }) {
		t.Error("a token was in a URL")
	}
}
