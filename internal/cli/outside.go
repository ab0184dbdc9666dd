package cli

import (
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/bridge"
)

// outsideNATS is how a node proves itself to the server of --nats. Each file is read again for each connection.
type outsideNATS struct {
	Creds     string `name:"nats-creds" placeholder:"FILE" help:"A credentials file, with a user's JWT and seed."`
	TokenFile string `name:"nats-token-file" placeholder:"FILE" help:"A file that holds a token."`
	CA        string `name:"nats-ca" placeholder:"FILE" help:"Use TLS, and trust these authorities."`
	Cert      string `name:"nats-cert" placeholder:"FILE" and:"nats-key" help:"Use TLS, with this client certificate."`
	Key       string `name:"nats-key" placeholder:"FILE" and:"nats-key" help:"The key of --nats-cert."`
}

func (o outsideNATS) bridge(servers string, logger *slog.Logger) (bridge.Config, error) {
	link := bridge.Config{URL: servers, Logger: logger}
	if servers == "" && o != (outsideNATS{}) {
		return link, errors.New("credentials for an outside NATS server are given, but no server is")
	}
	if servers == "" {
		return link, nil
	}
	if o.Creds != "" {
		link.Options = append(link.Options, nats.UserCredentials(o.Creds))
	}
	if o.TokenFile != "" {
		read := func() (string, error) { return secret("--nats-token-file", o.TokenFile, "") }
		if _, err := read(); err != nil {
			return link, err
		}
		link.Options = append(link.Options, nats.TokenHandler(func() string {
			token, _ := read() // The server refuses an empty one, and the bridge logs that.
			return token
		}))
	}
	if o.CA != "" {
		link.Options = append(link.Options, nats.RootCAs(o.CA))
	}
	if o.Cert != "" {
		link.Options = append(link.Options, nats.ClientCert(o.Cert, o.Key))
	}
	return link, link.Check()
}
