package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/troupe/troupe/processors"
)

// guard keeps out web pages, which reach loopback through their reader's browser.
func guard(listening net.Addr, next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	onLoopback := namesLoopback(listening.String())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		// A page that points its own DNS name at 127.0.0.1 is of the same origin,
		// but still sends that name. No browser sends none.
		case onLoopback && r.Host != "" && !namesLoopback(r.Host):
			fail(w, processors.Forbidden.Errorf("this node listens on loopback; call it as localhost or by its IP address, not as %.80q", r.Host))
		case origins.Check(r) != nil:
			fail(w, processors.Forbidden.Errorf("a web page from another origin may not call this node"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// namesLoopback takes a HOST or a HOST:PORT.
func namesLoopback(address string) bool {
	name := (&url.URL{Host: address}).Hostname()
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}
