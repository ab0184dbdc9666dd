package security

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/renameio/v2/maybe"

	"github.com/troupe/troupe/processors"
)

const (
	// authorityFile has the authority's certificate, its key, and the key that signs tokens. No node needs it.
	authorityFile = "authority.key"
	authorityLife = 10 * 365 * 24 * time.Hour
	// backdating lets a node whose clock is behind take a new certificate.
	backdating = time.Hour
)

// Authority issues the certificates and tokens of one cluster.
type Authority struct {
	dir         string
	certificate *x509.Certificate
	key         crypto.Signer
	tokenKey    crypto.Signer
}

// NewAuthority makes an authority and keeps it in dir, which must have none yet.
func NewAuthority(dir, cluster string) (*Authority, error) {
	if err := processors.CheckName("cluster", cluster); err != nil {
		return nil, err
	}
	for _, name := range []string{authorityFile, CAFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return nil, fmt.Errorf("%s has a %s already, which a new authority would replace: %w", dir, name, fs.ErrExist)
		}
	}
	a := &Authority{dir: dir, key: newKey()}
	_, a.tokenKey, _ = ed25519.GenerateKey(nil) // It cannot fail without a reader.
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Troupe authority " + rand.Text()[:8], Organization: []string{cluster}},
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(authorityLife),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	if err == nil {
		err = save(dir, authorityFile, slices.Concat(certificatePEM(der), privatePEM(a.key), privatePEM(a.tokenKey)))
	}
	if err != nil {
		return nil, err
	}
	return a, a.publish(dir)
}

// OpenAuthority opens the one in dir. If there is none, the error is an fs.ErrNotExist.
func OpenAuthority(dir string) (*Authority, error) {
	path := filepath.Join(dir, authorityFile)
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	a := &Authority{dir: dir}
	blocks, err := parsePEM(text, func(der []byte) ([]byte, error) { return der, nil })
	if err == nil && len(blocks) == 3 {
		a.certificate, _ = x509.ParseCertificate(blocks[0])
		a.key, a.tokenKey = parsePrivate(blocks[1]), parsePrivate(blocks[2])
	}
	if a.certificate == nil || len(a.certificate.Subject.Organization) != 1 || a.key == nil || a.tokenKey == nil {
		return nil, fmt.Errorf("%s is damaged: it must have a certificate and two keys", path)
	}
	return a, nil
}

// Cluster is the name of the authority's cluster.
func (a *Authority) Cluster() string { return a.certificate.Subject.Organization[0] }

// Expires is when the authority does, and with it all its certificates.
func (a *Authority) Expires() time.Time { return a.certificate.NotAfter }

var hostName = regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`)

// CheckHost refuses what is neither a host's name nor its IP address.
func CheckHost(host string) error {
	if net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return processors.Invalid.Errorf("%q is neither a host name nor an IP address", host)
	}
	return nil
}

// IssueNode gives a node a new key and certificate, in a directory of its name
// within the authority's, and returns that. Clients may call the node as
// localhost and by these names or addresses: if there are none, by those that it had.
func (a *Authority) IssueNode(node string, hosts []string, expires time.Time) (dir string, err error) {
	id, dir := identity{a.Cluster(), node}, filepath.Join(a.dir, node)
	if err := id.check(); err != nil {
		return "", err
	}
	if expires.After(a.certificate.NotAfter) {
		return "", fmt.Errorf("the certificate would outlast its authority, which ends on %s", a.certificate.NotAfter.Format(time.DateOnly))
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: node}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		NotBefore:   time.Now().Add(-backdating), NotAfter: expires,
	}
	template.URIs = append(template.URIs, id.uri())
	if len(hosts) == 0 {
		hosts = hostsIn(dir)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(hosts, []string{"localhost", "127.0.0.1", "::1"})))) {
		if err := CheckHost(name); err != nil {
			return "", err
		}
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	key := newKey()
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return "", err
	}
	return dir, errors.Join(a.publish(dir), save(dir, KeyFile, privatePEM(key)), save(dir, CertFile, certificatePEM(der)))
}

// hostsIn returns those of the certificate in dir, if it has one.
func hostsIn(dir string) (hosts []string) {
	text, _ := readText(filepath.Join(dir, CertFile))
	chain, err := parsePEM(text, x509.ParseCertificate)
	if err != nil {
		return nil
	}
	for _, ip := range chain[0].IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return append(hosts, chain[0].DNSNames...)
}

// IssueToken signs a grant.
func (a *Authority) IssueToken(g Grant) (string, error) {
	if err := processors.CheckName("holder", g.Holder); err != nil {
		return "", err
	}
	if !g.Role.Includes(Read) {
		return "", processors.Invalid.Errorf("the role is %.80q; it must be one of %v", g.Role, roles)
	}
	return jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims{jwt.RegisteredClaims{
		Subject: g.Holder, Audience: jwt.ClaimStrings{audience(a.Cluster())}, ExpiresAt: jwt.NewNumericDate(g.Expires),
	}, g.Role}).SignedString(a.tokenKey)
}

// publish has dir trust this authority. What else it trusts, as during a change of authorities, it goes on trusting.
func (a *Authority) publish(dir string) error {
	public, _ := x509.MarshalPKIXPublicKey(a.tokenKey.Public()) // It cannot fail on a key that has been parsed.
	return errors.Join(
		include(dir, CAFile, &pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw}),
		include(dir, TokenKeysFile, &pem.Block{Type: "PUBLIC KEY", Bytes: public}),
	)
}

func include(dir, name string, block *pem.Block) error {
	text, err := readText(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	all := pem.EncodeToMemory(block)
	for other, rest := pem.Decode(text); other != nil; other, rest = pem.Decode(rest) {
		if !slices.Equal(other.Bytes, block.Bytes) {
			all = append(all, pem.EncodeToMemory(other)...)
		}
	}
	return save(dir, name, all)
}

// save makes a file that only its owner can read. A running node sees it whole or not at all.
func save(dir, name string, text []byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(dir, name), text, 0o600)
}

// newKey is of a kind that browsers take, as they do not Ed25519.
func newKey() crypto.Signer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // It cannot fail on this curve.
	return key
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func privatePEM(key crypto.Signer) []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // It cannot fail on a key made here.
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// parsePrivate returns nil for what is no such key.
func parsePrivate(der []byte) crypto.Signer {
	key, _ := x509.ParsePKCS8PrivateKey(der)
	signer, _ := key.(crypto.Signer)
	return signer
}
