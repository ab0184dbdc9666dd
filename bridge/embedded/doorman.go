package embedded

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/security"
)

const (
	// recheckInterval is how long a client may outlast its token.
	recheckInterval = time.Second
	// inboxPrefix and a holder's name start that holder's inboxes. NATS's own _INBOX cannot be
	// shared safely: any permission that admits a client's _INBOX.RANDOM.* admits _INBOX.*.* too.
	inboxPrefix = "_INBOX_"
)

// doorman decides what each client may do. Only the node itself may publish
// RaftEvents, whether or not it has certificates.
type doorman struct {
	cluster     string
	credentials *security.Credentials
	logger      *slog.Logger
	// ownToken is for the node's connections, and never leaves the process.
	ownToken string

	// A reload checks every client again, even one that has yet to send its token.
	reloading atomic.Pointer[server.Server]

	mu       sync.Mutex
	visitors map[uint64]visitor // by client
}

type visitor struct {
	token string
	since time.Time
}

func newDoorman(cluster string, credentials *security.Credentials, logger *slog.Logger) *doorman {
	return &doorman{cluster: cluster, credentials: credentials, logger: logger, ownToken: rand.Text(), visitors: map[uint64]visitor{}}
}

// reload is the server's ReloadOptions, at no cost to its clients.
func (d *doorman) reload(s *server.Server, options *server.Options) error {
	d.reloading.Store(s)
	defer d.reloading.Store(nil)
	return s.ReloadOptions(options)
}

// Check implements server.Authentication.
func (d *doorman) Check(client server.ClientAuthentication) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.visitors[client.GetID()].token != "" {
		return true // The patrol sees to it from here on.
	}
	reloading, said := d.reloading.Load(), client.GetOpts()
	if reloading != nil && !hasIntroducedItself(reloading, client) {
		said = new(server.ClientOpts)
	}
	token := said.Token
	permissions, err := d.judge(token)
	switch {
	case err == nil:
	case token == "" && reloading != nil:
		nothing := &server.SubjectPermission{Deny: []string{">"}}
		permissions = &server.Permissions{Publish: nothing, Subscribe: nothing}
	default: // The protocol has no room for the reason.
		d.logger.Info("turned a NATS client away", "from", client.RemoteAddress(), "error", err)
		return false
	}
	if said.Username != "" {
		said.Username = "" // A reload drops a client whose name is not in the options.
	}
	client.RegisterUser(&server.User{Permissions: permissions})
	d.visitors[client.GetID()] = visitor{token, time.Now()}
	return true
}

// hasIntroducedItself reports whether a client's credentials have come. Until then, its
// own goroutine may be writing its options, under a lock that only Connz takes for us.
func hasIntroducedItself(s *server.Server, client server.ClientAuthentication) bool {
	report, err := s.Connz(&server.ConnzOptions{CID: client.GetID(), Username: true})
	return err == nil && len(report.Conns) == 1 && report.Conns[0].AuthorizedUser != ""
}

// judge returns nil, which allows everything, for the node itself.
func (d *doorman) judge(token string) (*server.Permissions, error) {
	if subtle.ConstantTimeCompare([]byte(token), []byte(d.ownToken)) == 1 {
		return nil, nil
	}
	grant, err := d.credentials.Authorize(token, security.Read)
	if err != nil {
		return nil, err
	}
	return d.permissions(grant), nil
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
		Subscribe: &server.SubjectPermission{Allow: []string{events, inboxPrefix + grant.Holder + ".>"}},
	}
}

// patrol disconnects the clients whose tokens have expired, are revoked or never came.
func (d *doorman) patrol(ctx context.Context, s *server.Server) {
	for wake.After(ctx, recheckInterval) == nil {
		d.mu.Lock()
		visitors := maps.Clone(d.visitors)
		d.mu.Unlock()
		for client, v := range visitors {
			if v.token == "" && time.Since(v.since) < 2*openingTimeout {
				continue
			}
			if _, err := d.judge(v.token); err != nil || s.GetClient(client) == nil {
				_ = s.DisconnectClientByID(client) // It fails if the client has gone.
				d.mu.Lock()
				delete(d.visitors, client)
				d.mu.Unlock()
			}
		}
	}
}
