package embedded

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/security"
)

// recheckInterval is how long a client may outlast its token.
const recheckInterval = time.Second

// doorman decides what each client may do. Only the node itself may publish
// RaftEvents, whether or not it has certificates.
type doorman struct {
	cluster     string
	credentials *security.Credentials
	logger      *slog.Logger
	// ownToken is for the node's connections, and never leaves the process.
	ownToken string

	mu     sync.Mutex
	tokens map[uint64]string // by client
}

func newDoorman(cluster string, credentials *security.Credentials, logger *slog.Logger) *doorman {
	return &doorman{cluster: cluster, credentials: credentials, logger: logger, ownToken: rand.Text(), tokens: map[uint64]string{}}
}

// Check implements server.Authentication.
func (d *doorman) Check(client server.ClientAuthentication) bool {
	token := client.GetOpts().Token
	if subtle.ConstantTimeCompare([]byte(token), []byte(d.ownToken)) == 1 {
		return true
	}
	grant, err := d.credentials.Authorize(token, security.Read)
	if err != nil { // The protocol has no room for the reason.
		d.logger.Info("turned a NATS client away", "from", client.RemoteAddress(), "error", err)
		return false
	}
	client.RegisterUser(&server.User{Username: grant.Holder, Permissions: d.permissions(grant)})
	if d.credentials != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.tokens[client.GetID()] = token
	}
	return true
}

func (d *doorman) permissions(grant security.Grant) *server.Permissions {
	events := bridge.AllEventsSubject(d.cluster)
	if d.credentials == nil {
		return &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{events}}}
	}
	// A client neither takes requests nor publishes to an inbox, so it cannot pass for a node.
	root := "troupe." + d.cluster
	requests := []string{root + ".read.>", root + ".replay.*", bridge.MetaSubject(d.cluster)}
	if grant.Role.Includes(security.Write) {
		requests = append(requests, root+".write.>")
	}
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: requests},
		Subscribe: &server.SubjectPermission{Allow: []string{events, "_INBOX.>", "_INBOX_" + grant.Holder + ".>"}},
	}
}

// patrol disconnects the clients whose tokens have expired or been revoked.
func (d *doorman) patrol(ctx context.Context, s *server.Server) {
	for ticks := time.Tick(recheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		d.mu.Lock()
		tokens := maps.Clone(d.tokens)
		d.mu.Unlock()
		for client, token := range tokens {
			if _, err := d.credentials.Authorize(token, security.Read); err != nil || s.GetClient(client) == nil {
				_ = s.DisconnectClientByID(client) // It fails if the client has gone.
				d.mu.Lock()
				delete(d.tokens, client)
				d.mu.Unlock()
			}
		}
	}
}
