package security

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/troupe/troupe/processors"
)

// Role is what a token allows. Each includes those before it.
type Role string

// The roles.
const (
	// Read allows queries, watches, RaftEvents, status and metrics.
	Read Role = "read"
	// Write allows commands.
	Write Role = "write"
	// Admin allows maintenance, backups and profiles.
	Admin Role = "admin"
)

var roles = []Role{Read, Write, Admin}

// Includes reports whether r allows all that other does. What is no role is included in none.
func (r Role) Includes(other Role) bool {
	need := slices.Index(roles, other)
	return need >= 0 && slices.Index(roles, r) >= need
}

const (
	maxToken = 4 << 10
	// maxRemembered is how many tokens are spared the check of their signature, which takes longer than a read.
	maxRemembered = 10_000
)

// Grant is what a token says.
type Grant struct {
	// Holder is the name that the token was issued under, and by which it is revoked.
	Holder  string
	Role    Role
	Expires time.Time
}

// claims are those of a JWT that is signed with Ed25519. Its audience is the cluster.
type claims struct {
	jwt.RegisteredClaims
	Role Role `json:"role"`
}

func audience(cluster string) string { return identityScheme + "://" + cluster }

// Authorize fails with Unauthorized unless the token is good now, and with
// Forbidden unless its role includes need. No error quotes the token.
func (c *Credentials) Authorize(token string, need Role) (Grant, error) {
	if c == nil {
		return Grant{Role: Admin}, nil
	}
	unauthorized := processors.Unauthorized.Errorf
	if token == "" {
		return Grant{}, unauthorized("a token is needed")
	}
	c.refresh()
	said, err := c.tokenKeys.get().open(token)
	switch {
	case err != nil:
		return Grant{}, unauthorized("%v", err)
	case !slices.Contains(said.Audience, audience(c.identity.cluster)):
		return Grant{}, unauthorized("the token is for another cluster")
	case !time.Now().Before(said.ExpiresAt.Time):
		return Grant{}, unauthorized("the token of %s expired at %s", said.Subject, said.ExpiresAt.UTC().Format(time.RFC3339))
	case said.NotBefore != nil && time.Now().Before(said.NotBefore.Time):
		return Grant{}, unauthorized("the token of %s is not valid yet", said.Subject)
	case c.revoked.get()[said.Subject]:
		return Grant{}, unauthorized("the tokens of %s are revoked", said.Subject)
	case !said.Role.Includes(need):
		return Grant{}, processors.Forbidden.Errorf("this needs the role %s, and the token of %s has %s", need, said.Subject, said.Role)
	}
	return Grant{said.Subject, said.Role, said.ExpiresAt.Time}, nil
}

// WhileAuthorized returns a context, for a stream, that ends once Authorize would fail.
func (c *Credentials) WhileAuthorized(ctx context.Context, token string, need Role) (context.Context, context.CancelFunc) {
	if c == nil {
		return context.WithCancel(ctx)
	}
	return while(ctx, func() error {
		_, err := c.Authorize(token, need)
		return err
	})
}

// tokenKeys are the keys that tokens may be signed with, and the tokens known to be.
type tokenKeys struct {
	keys jwt.VerificationKeySet

	mu     sync.RWMutex
	opened map[string]*claims
}

func parseTokenKeys(contents ...[]byte) (*tokenKeys, error) {
	keys, err := parsePEM(contents[0], func(der []byte) (jwt.VerificationKey, error) {
		key, err := x509.ParsePKIXPublicKey(der)
		if _, fits := key.(ed25519.PublicKey); err != nil || !fits {
			return nil, errors.New("it must be a public Ed25519 key")
		}
		return key, nil
	})
	return &tokenKeys{keys: jwt.VerificationKeySet{Keys: keys}, opened: map[string]*claims{}}, err
}

// open checks what time cannot change: the signature, and that the claims are there.
func (k *tokenKeys) open(token string) (*claims, error) {
	if len(token) > maxToken {
		return nil, errors.New("the token is over 4 KiB")
	}
	k.mu.RLock()
	said := k.opened[token]
	k.mu.RUnlock()
	if said != nil {
		return said, nil
	}
	said = new(claims)
	_, err := jwt.ParseWithClaims(token, said, func(*jwt.Token) (any, error) { return k.keys, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return nil, errors.New("the token is malformed")
	case err != nil:
		return nil, errors.New("the token is not signed by an authority of this cluster")
	case said.ExpiresAt == nil || !said.Role.Includes(Read) || processors.CheckName("holder", said.Subject) != nil:
		return nil, errors.New("the token lacks a valid sub, role or exp")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.opened) >= maxRemembered {
		clear(k.opened)
	}
	k.opened[token] = said
	return said, nil
}
