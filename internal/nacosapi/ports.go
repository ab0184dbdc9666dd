package nacosapi

import (
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/troupe/troupe/internal/host"
)

const (
	// grpcOffset is what clients add to the HTTP port to find gRPC.
	grpcOffset = 1000
	// pairAttempts bounds the search for two free ports that far apart.
	pairAttempts = 50
)

// Ports are the two listeners that make one Nacos address.
type Ports struct{ HTTP, GRPC net.Listener }

// Listen takes a HOST:PORT and the port 1000 above it. Port 0 takes any such pair.
func Listen(address string, insecure bool) (ports Ports, err error) {
	resolved, err := host.ListenAddress(address, insecure)
	if err != nil {
		return Ports{}, err
	}
	for range pairAttempts {
		if ports, err = listenPair(*resolved, insecure); err == nil || resolved.Port != 0 {
			break
		}
	}
	return ports, err
}

func listenPair(address net.TCPAddr, insecure bool) (ports Ports, err error) {
	if address.Port > math.MaxUint16-grpcOffset {
		return Ports{}, fmt.Errorf("port %d leaves no room for gRPC, %d above it", address.Port, grpcOffset)
	}
	if ports.HTTP, err = host.Listen(address.String(), insecure); err != nil {
		return Ports{}, err
	}
	address.Port = ports.HTTP.Addr().(*net.TCPAddr).Port + grpcOffset
	if ports.GRPC, err = host.Listen(address.String(), insecure); err != nil {
		return Ports{}, errors.Join(fmt.Errorf("gRPC needs the port %d above: %w", grpcOffset, err), ports.HTTP.Close())
	}
	return ports, nil
}

// Close releases ports that no server has taken over.
func (p Ports) Close() error { return errors.Join(p.HTTP.Close(), p.GRPC.Close()) }
