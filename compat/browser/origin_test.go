package browser

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/testenv"
)

func TestAnotherOriginCanNeitherWriteNorFrame(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, plain).Nodes()[0]
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>Another origin</title><body>")
	}))
	t.Cleanup(other.Close)
	add := n1.HTTP + "/v1/groups/kv/write/add"
	const post = `fetch(%q, { method: "POST", mode: "no-cors", body: '{"key":"k","delta":1}' }).then(() => true)`

	p := newPage(t, []string{n1.HTTP, other.URL})
	p.excuse("status of 403", "frame-ancestors 'none'")
	p.do(chromedp.Navigate(other.URL + "/"))
	eval[bool](p, post, add)
	p.awaitResponse("403 " + add)

	eval[bool](p, `new Promise((loaded) => document.body.append(Object.assign(document.createElement("iframe"), { src: %q, onload: () => loaded(true) })))`,
		n1.HTTP+"/console/")
	if slices.ContainsFunc(p.requested(), func(request string) bool { return strings.HasSuffix(request, "/main.js") }) {
		t.Error("the console ran in another origin's frame")
	}

	// The same request from the node's own origin is the one that counts.
	p.do(chromedp.Navigate(n1.HTTP + "/console/"))
	eval[bool](p, post, add)
	got, err := n1.Client.Read(t.Context(), &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"k"}`)})
	if want := `{"found":true,"value":1,"version":1}`; err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func (p *page) awaitResponse(want string) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !slices.Contains(p.responses, want) {
			return fmt.Errorf("the responses %q lack %q", p.responses, want)
		}
		return nil
	})
}

func TestThePolicyRefusesMarkupFromStrings(t *testing.T) {
	t.Parallel()
	p := openConsole(t, startCluster(t, plain).Nodes()[0].HTTP)
	p.excuse("TrustedHTML")
	if got := eval[string](p, `try { document.body.innerHTML = "<p>" } catch (error) { error.name }`); got != "TypeError" {
		t.Errorf("innerHTML took a string, and gave %q", got)
	}
}
