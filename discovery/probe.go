package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/troupe/troupe/processors/naming"
)

var (
	dialer = &net.Dialer{Control: guard}
	// transport has no proxy and, without an http.Client, follows no redirect.
	transport = &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10}
)

// metadataServices are those of Alibaba and of Amazon, which are not link-local.
var metadataServices = []string{"100.100.100.200", "fd00:ec2::254"}

// guard keeps whoever may register an instance from aiming checks at a cloud's
// metadata service and the like. It sees the address after names are resolved.
func guard(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if ip := target.Addr().WithZone("").Unmap(); ip.IsLinkLocalUnicast() || ip.IsMulticast() || ip.IsUnspecified() || slices.Contains(metadataServices, ip.String()) {
		return fmt.Errorf("%v is link-local, multicast, unspecified or a cloud's metadata service, and is never checked", ip)
	}
	return nil
}

// probe returns why an instance is not healthy, or nil.
func probe(ctx context.Context, address naming.Address, checker naming.Checker, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	address.Port = cmp.Or(checker.Port, address.Port)
	if checker.Type == naming.CheckHTTP {
		return probeHTTP(ctx, address.HostPort(), checker)
	}
	conn, err := dialer.DialContext(ctx, "tcp", address.HostPort())
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func probeHTTP(ctx context.Context, hostPort string, checker naming.Checker) error {
	request := &http.Request{Method: http.MethodGet, URL: checkURL(hostPort, checker.Path), Header: http.Header{}}
	for name, value := range checker.Headers {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if expected := cmp.Or(checker.ExpectedCode, http.StatusOK); response.StatusCode != expected {
		return fmt.Errorf("the status is %d, not %d", response.StatusCode, expected)
	}
	return nil
}

// checkURL is built from parts, and never parsed, so that no path can change its host.
func checkURL(hostPort, target string) *url.URL {
	raw, query, _ := strings.Cut("/"+strings.TrimPrefix(target, "/"), "?")
	path, err := url.PathUnescape(raw)
	if err != nil {
		path = raw
	}
	return &url.URL{Scheme: "http", Host: hostPort, Path: path, RawPath: raw, RawQuery: strings.ReplaceAll(query, " ", "%20")}
}

// isOurOwn is true of a failure that says nothing of the instance.
func isOurOwn(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
