package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/console"
)

func TestFilesAreServedUnderThePolicy(t *testing.T) {
	for _, c := range []struct {
		method, path string
		status       int
		contentType  string
	}{
		{http.MethodGet, "/console/", http.StatusOK, "text/html"},
		{http.MethodHead, "/console/", http.StatusOK, "text/html"},
		{http.MethodGet, "/console/data/api.js", http.StatusOK, "text/javascript"},
		{http.MethodGet, "/console/console.css", http.StatusOK, "text/css"},
		{http.MethodGet, "/console/missing.js", http.StatusNotFound, "text/plain"},
		{http.MethodGet, "/console/../console.go", http.StatusNotFound, "text/plain"},
		{http.MethodPost, "/console/", http.StatusMethodNotAllowed, "text/plain"},
	} {
		w := httptest.NewRecorder()
		console.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), c.method, c.path, http.NoBody))
		if got := w.Header().Get("Content-Type"); w.Code != c.status || !strings.HasPrefix(got, c.contentType) {
			t.Errorf("%s %s: got %d %s, want %d %s", c.method, c.path, w.Code, got, c.status, c.contentType)
		}
		for _, rule := range []string{"default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "trusted-types 'none'"} {
			if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, rule) {
				t.Errorf("%s %s: the policy %q lacks %s", c.method, c.path, policy, rule)
			}
		}
	}
}
