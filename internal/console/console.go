// Package console serves the web console: static files that call the node's
// HTTP API from the operator's browser. It holds no data and needs no token.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

// Path is where the console lives.
const Path = "/console/"

// policy lets the page load its own files and call its own origin. With no
// Trusted Types policy allowed, no string can become markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var embedded embed.FS

// Handler serves the console to requests whose path begins with [Path].
func Handler() http.Handler {
	static, _ := fs.Sub(embedded, "static") // It fails only for a malformed name.
	files := http.StripPrefix(Path, http.FileServerFS(static))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-cache") // Modules of two releases must not meet.
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "the console's files take GET", http.StatusMethodNotAllowed)
			return
		}
		files.ServeHTTP(w, r)
	})
}
