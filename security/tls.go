package security

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/troupe/troupe/processors"
)

const identityScheme = "troupe"

// identity is in a certificate as the URI troupe://CLUSTER/NODE. Its host names are for clients alone.
type identity struct{ cluster, node string }

func (id identity) uri() *url.URL {
	return &url.URL{Scheme: identityScheme, Host: id.cluster, Path: "/" + id.node}
}

func identify(certificate *x509.Certificate) (identity, error) {
	var found []identity
	for _, uri := range certificate.URIs {
		if uri.Scheme == identityScheme {
			found = append(found, identity{uri.Host, strings.TrimPrefix(uri.Path, "/")})
		}
	}
	if len(found) != 1 || found[0].check() != nil {
		return identity{}, errors.New("the certificate must name one node, with the URI troupe://CLUSTER/NODE")
	}
	return found[0], nil
}

func (id identity) check() error {
	return errors.Join(processors.CheckName("cluster", id.cluster), processors.CheckName("node", id.node))
}

// ServerTLS is for a listener whose clients bring tokens. It is nil if c is.
func (c *Credentials) ServerTLS() *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{GetCertificate: certificateFor[*tls.ClientHelloInfo](c)}
}

// PeerTLS is for either end of a connection between nodes of this cluster. It is nil if c is.
func (c *Credentials) PeerTLS() *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		GetCertificate:       certificateFor[*tls.ClientHelloInfo](c),
		GetClientCertificate: certificateFor[*tls.CertificateRequestInfo](c),
		// A node is its id and not its address, and the roots may change: Peer verifies in place of package tls.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := c.Peer(state)
			return err
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

func certificateFor[Request any](c *Credentials) func(Request) (*tls.Certificate, error) {
	return func(Request) (*tls.Certificate, error) {
		c.refresh()
		return c.own.get(), nil
	}
}

// Peer returns the id of the node at the other end, if that is trusted now.
func (c *Credentials) Peer(state tls.ConnectionState) (node string, err error) {
	c.refresh()
	id, err := c.verify(state.PeerCertificates)
	switch {
	case err != nil:
		return "", fmt.Errorf("the peer is not trusted: %w", err)
	case id.cluster != c.identity.cluster:
		return "", fmt.Errorf("the peer's certificate is for cluster %q, not %q", id.cluster, c.identity.cluster)
	case c.revoked.get()[id.node]:
		return "", fmt.Errorf("node %s is revoked", id.node)
	}
	return id.node, nil
}

// WhileTrusted returns a context that ends once Peer would fail.
func (c *Credentials) WhileTrusted(ctx context.Context, state tls.ConnectionState) (context.Context, context.CancelFunc) {
	return while(ctx, func() error {
		_, err := c.Peer(state)
		return err
	})
}

func (c *Credentials) verify(chain []*x509.Certificate) (identity, error) {
	if len(chain) == 0 {
		return identity{}, errors.New("there is no certificate")
	}
	// The default usage is a server's, and a node is always that too.
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: c.roots.get(), Intermediates: poolOf(chain[1:])}); err != nil {
		return identity{}, err
	}
	return identify(chain[0])
}

func (c *Credentials) parseOwn(contents ...[]byte) (*tls.Certificate, error) {
	chain, err := parsePEM(contents[0], x509.ParseCertificate)
	if err != nil {
		return nil, err
	}
	own, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return nil, err
	}
	own.Leaf = chain[0]
	id, err := c.verify(chain)
	if err == nil && c.identity != (identity{}) && id != c.identity {
		err = fmt.Errorf("the certificate is for %s, and this node is %s", id.uri(), c.identity.uri())
	}
	return &own, err
}

func chainOf(own *tls.Certificate) []*x509.Certificate {
	chain, _ := x509.ParseCertificates(slices.Concat(own.Certificate...)) // parseOwn has.
	return chain
}

// LoadRoots reads a [CAFile], for a client's tls.Config.
func LoadRoots(path string) (*x509.CertPool, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	roots, err := parseRoots(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return roots, nil
}

func parseRoots(contents ...[]byte) (*x509.CertPool, error) {
	certificates, err := parsePEM(contents[0], x509.ParseCertificate)
	return poolOf(certificates), err
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
