package local_test

import (
	"net"
	"testing"

	"github.com/troupe/troupe/internal/cli/local"
)

func TestAReservedAddressGoesOnlyToWhoeverNamesIt(t *testing.T) {
	// Ports that were merely closed would repeat, almost surely, among this many.
	reserved := map[string]bool{}
	for range 400 {
		address, err := local.ReserveAddress()
		if err != nil || reserved[address] {
			t.Fatalf("got %s, %v after %d others", address, err, len(reserved))
		}
		reserved[address] = true
	}
	for address := range reserved {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
