// Package security decides who may connect to a node. Peers prove their node id
// and cluster with a certificate, and clients their role with a signed token.
//
// An [Authority] issues both. A node is given a directory that it has made, or
// that has the same files, and takes them up again whenever they change.
package security

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// The files of a node's directory. The first three are named as in a Kubernetes secret.
const (
	// CAFile has the certificates of the authorities whose nodes are trusted.
	CAFile = "ca.crt"
	// CertFile has the node's certificate, and then any intermediate ones.
	CertFile = "tls.crt"
	// KeyFile has the node's private key.
	KeyFile = "tls.key"
	// TokenKeysFile has the public keys whose tokens are trusted.
	TokenKeysFile = "tokens.pub"
	// RevokedFile, if there is one, names a token's holder or a node on each line.
	RevokedFile = "revoked"
)

// recheckInterval is how stale the files may be, and so may a verdict on an open connection.
const recheckInterval = time.Second

// Credentials are one node's certificate, and what it trusts. They are safe for
// concurrent use. Nil Credentials stand for none: every caller is an admin.
type Credentials struct {
	identity identity
	logger   *slog.Logger

	roots     source[*x509.CertPool]
	own       source[*tls.Certificate]
	tokenKeys source[*tokenKeys]
	revoked   source[map[string]bool]

	fresh      atomic.Pointer[time.Time] // when the files were last read
	refreshing sync.Mutex
	reminded   time.Time
}

// Load reads a node's directory. A nil logger is slog.Default().
func Load(dir string, logger *slog.Logger) (*Credentials, error) {
	c := &Credentials{logger: cmp.Or(logger, slog.Default())}
	c.roots.init(dir, parseRoots, CAFile)
	c.own.init(dir, c.parseOwn, CertFile, KeyFile)
	c.tokenKeys.init(dir, parseTokenKeys, TokenKeysFile)
	c.revoked.init(dir, c.parseRevoked, RevokedFile)
	for _, s := range c.sources() {
		if _, err := s.reload(); err != nil {
			return nil, fmt.Errorf("certificates in %s: %w", dir, err)
		}
	}
	c.identity, _ = identify(c.own.get().Leaf) // parseOwn has checked it.
	c.fresh.Store(new(time.Now()))
	return c, nil
}

// Node is the id that the certificate is for.
func (c *Credentials) Node() string { return c.identity.node }

// Cluster is the name of the cluster that the certificate is for.
func (c *Credentials) Cluster() string { return c.identity.cluster }

// Expires is when the certificate that is now in use does.
func (c *Credentials) Expires() time.Time {
	c.refresh()
	return c.own.get().Leaf.NotAfter
}

// sources are reloaded apart, so that a bad certificate holds up no revocation.
// The roots come first, since they judge the certificate.
func (c *Credentials) sources() []reloader {
	return []reloader{&c.roots, &c.own, &c.tokenKeys, &c.revoked}
}

// refresh takes up files that have changed. A slow disk holds up one caller only,
// until what the others would go by is too old.
func (c *Credentials) refresh() {
	switch age := time.Since(*c.fresh.Load()); {
	case age < recheckInterval:
		return
	case age > 2*recheckInterval:
		c.refreshing.Lock()
	case !c.refreshing.TryLock():
		return
	}
	defer c.refreshing.Unlock()
	if time.Since(*c.fresh.Load()) < recheckInterval {
		return
	}
	reloaded := false
	for _, s := range c.sources() {
		switch news, err := s.reload(); {
		case news && err != nil:
			c.logger.Warn("cannot reload credentials, and keeps the last good ones", "error", err)
		case news:
			reloaded = true
			c.logger.Info("reloaded credentials", "files", s.String())
		}
	}
	c.fresh.Store(new(time.Now()))
	if reloaded {
		// An authority that is no longer wanted must go, even at this price.
		if _, err := c.verify(chainOf(c.own.get())); err != nil {
			c.logger.Error("the node does not trust its own certificate, so neither will its peers: it needs one from an authority in "+CAFile, "error", err)
		}
	}
	if leaf := c.own.get().Leaf; time.Until(leaf.NotAfter) < leaf.NotAfter.Sub(leaf.NotBefore)/10 && time.Since(c.reminded) > 24*time.Hour {
		c.reminded = time.Now()
		c.logger.Warn("the node's certificate is near its end: renew it, or its peers will hang up", "expires", leaf.NotAfter)
	}
}

// while returns a context that ends, with check's error as its cause, soon after check has begun to fail.
func while(ctx context.Context, check func() error) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(recheckInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if err := check(); err != nil {
				end(err)
			}
		}
	}()
	return ctx, func() { end(nil) }
}
