package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/troupe/troupe/internal/console"
	"github.com/troupe/troupe/processors"
)

// guard keeps out web pages, which reach loopback through their reader's browser.
// Where tokens are needed a page has none, so any name of the node will do.
func guard(listening net.Addr, needsTokens bool, next http.Handler) http.Handler {
	onLoopback := !needsTokens && namesLoopback(listening.String())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		// A page that points its own DNS name at 127.0.0.1 is of the same origin,
		// but still sends that name. No browser sends none.
		case onLoopback && r.Host != "" && !namesLoopback(r.Host):
			fail(w, processors.Forbidden.Errorf("this node listens on loopback; call it as localhost or by its IP address, not as %.80q", r.Host))
		case isCrossOrigin(r) && r.URL.Path != "/" && r.URL.Path != console.Path: // A page may link to the console.
			fail(w, processors.Forbidden.Errorf("a web page from another origin may not call this node"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

var origins = http.NewCrossOriginProtection()

// isCrossOrigin judges every request as a POST, since a GET too may start a profile or hold a stream.
func isCrossOrigin(r *http.Request) bool {
	return origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
}

// namesLoopback takes a HOST or a HOST:PORT.
func namesLoopback(address string) bool {
	name := (&url.URL{Host: address}).Hostname()
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}
