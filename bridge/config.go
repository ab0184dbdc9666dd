package bridge

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Config configures a Bridge.
type Config struct {
	// URL names the NATS server, or several with commas between them.
	URL string
	// Options add credentials, TLS and the like. The bridge overrides those for
	// the reconnect buffer and for the handlers of errors and of lost connections.
	Options []nats.Option
	// ReplyPrefix, if set, starts every subject on which a client can hear a reply. A
	// request that names another is not run, since no one would learn its outcome.
	ReplyPrefix string
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
}

// Check returns the error that Start would, and needs no node.
func (c Config) Check() error {
	_, err := c.natsOptions("")
	return err
}

func (c Config) natsOptions(name string) (nats.Options, error) {
	options := nats.GetDefaultOptions()
	options.Name = name
	options.MaxReconnect = -1
	options.ReconnectWait = 250 * time.Millisecond
	// By default, a server that has gone silent is noticed only after minutes.
	options.PingInterval = 5 * time.Second
	options.FlusherTimeout = 5 * time.Second
	options.ReconnectOnFlusherError = true
	for server := range strings.SplitSeq(c.URL, ",") {
		server = strings.TrimSpace(server)
		if err := checkURL(server); err != nil {
			return options, fmt.Errorf("the NATS URL must be like nats://HOST:PORT, but %w", err)
		}
		options.Servers = append(options.Servers, server)
	}
	for _, option := range c.Options {
		if option == nil {
			continue
		}
		if err := option(&options); err != nil {
			return options, fmt.Errorf("apply a NATS option: %w", err)
		}
	}
	options.ReconnectBufSize = -1 // What waited out an outage would be stale.
	options.RetryOnFailedConnect = false
	return options, nil
}

// checkURL quotes nothing: in a malformed URL, any part may be the password.
func checkURL(server string) error {
	if !strings.Contains(server, "://") {
		server = "nats://" + server
	}
	u, err := url.Parse(server)
	switch {
	case err != nil:
		return errors.New("it cannot be parsed")
	case !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme):
		return errors.New("its scheme is none of nats, tls, ws and wss")
	case u.Hostname() == "":
		return errors.New("it names no host")
	case strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return errors.New("its credentials hold a '/', '?' or '#' that is not percent-encoded")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("its port is not from 1 to 65535")
	}
	return nil
}
