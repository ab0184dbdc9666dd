package host

import (
	"fmt"
	"net"
)

// ListenAddress resolves a HOST:PORT to listen on. It refuses one beyond loopback
// unless anywhere is set, as it is by certificates or by the user's say-so.
// Callers listen on the result, since a name may resolve differently next time.
func ListenAddress(address string, anywhere bool) (*net.TCPAddr, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%q is not HOST:PORT: %w", address, err)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("resolve %q: %w", address, err)
	}
	if !anywhere && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is beyond loopback and has no authentication or TLS: "+
			"give --certs, listen on 127.0.0.1, or accept the risk with --insecure (Certs and Insecure in Go)", address)
	}
	return resolved, nil
}

// Listen listens on an address that ListenAddress accepts.
func Listen(address string, anywhere bool) (net.Listener, error) {
	resolved, err := ListenAddress(address, anywhere)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	return listener, nil
}
