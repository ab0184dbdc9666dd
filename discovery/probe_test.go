package discovery

import (
	"net"
	"testing"

	"github.com/troupe/troupe/processors/naming"
)

// The guard is only called here: nothing is dialled.
func TestGuard(t *testing.T) {
	t.Parallel()
	for ip, allowed := range map[string]bool{
		"127.0.0.1": true, "::1": true, "192.0.2.1": true, "2001:db8::1": true,
		"169.254.0.1": false, "::ffff:169.254.0.1": false, "fe80::1": false, "fe80::1%zone": false,
		"224.0.0.1": false, "ff02::1": false, "0.0.0.0": false, "::": false, "::%zone": false, "::ffff:0.0.0.0": false,
		"unresolved": false, metadataServices[0]: false, metadataServices[1]: false,
	} {
		if err := guard("tcp", net.JoinHostPort(ip, "80"), nil); (err == nil) != allowed {
			t.Errorf("%s: got %v, but allowed is %v", ip, err, allowed)
		}
	}
}

func TestATCPProbeFailsIfNoOneListens(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// The near end of a connection is a port that stays ours, and takes no others.
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	address := naming.Address{IP: "127.0.0.1", Port: conn.LocalAddr().(*net.TCPAddr).Port}
	if probe(t.Context(), address, naming.Checker{}, naming.DefaultCheckTimeout) == nil {
		t.Error("the probe passed")
	}
}
