package local

import (
	"errors"
	"io"
	"net"
)

// ReserveAddress returns a loopback address that nothing listens on, for a node
// whose peers must know its address before it starts.
//
// A port that is merely closed may go to the next process that asks for any.
// This one is left with a connection in TIME_WAIT, so for about a minute the
// kernel gives it only to a listener that asks for it by number.
func ReserveAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	address := listener.Addr().String()
	dialled, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer dialled.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return "", err
	}
	// The end that closes first is the one that waits.
	closeErr := accepted.Close()
	_, err = io.Copy(io.Discard, dialled)
	return address, errors.Join(closeErr, err)
}
