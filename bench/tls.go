package main

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/security"
)

// access is what a client needs. It is empty for nodes without certificates.
type access struct {
	tls   *tls.Config
	token string
}

// secure gives the nodes certificates, before they are opened.
func (t *troupeNodes) secure(dir string) (a access, err error) {
	dir, tomorrow := filepath.Join(dir, "certs"), time.Now().AddDate(0, 0, 1)
	authority, err := security.NewAuthority(dir, "default")
	for i := 0; i < replicas && err == nil; i++ {
		t.configs[i].Certs, err = authority.IssueNode(nodeID(i), nil, tomorrow)
	}
	if err == nil {
		a.token, err = authority.IssueToken(security.Grant{Holder: "bench", Role: security.Write, Expires: tomorrow})
	}
	if a.tls = new(tls.Config); err == nil {
		a.tls.RootCAs, err = security.LoadRoots(filepath.Join(dir, security.CAFile))
	}
	return a, err
}

// foundKV is foundTroupe for the group kv, with or without certificates.
func foundKV(dir string, secured bool) (t *troupeNodes, a access, err error) {
	if t, err = planTroupe(dir, kvSchema.definition, troupe.Config{}); err == nil && secured {
		a, err = t.secure(dir)
	}
	if err == nil {
		err = t.found()
	}
	return t, a, err
}

// tlsTrials have no targets: they report what TLS and tokens cost.
func tlsTrials() (trials []trial) {
	const secured, plain = "troupe, with TLS", "troupe, without"
	for _, c := range []struct {
		way way
		load
	}{
		{byGo, usualLoad(1, 1)}, {byGo, usualLoad(1, 256)}, {byGo, usualLoad(1, 256).withValues(4 << 10)},
		{overNATS, usualLoad(1, 256)}, {overHTTP, usualLoad(1, 256)},
	} {
		withTLS := c.way
		withTLS.secured = true
		trials = append(trials, trial{
			name: fmt.Sprintf("tls-%s-%dc-%dB", c.way.name, c.clients, c.valueSize), metrics: byRate, procs: 2,
			entrants: append(named(secured, []entrant{withTLS.enter(c.load, false)}), named(plain, []entrant{c.way.enter(c.load, false)})...),
			targets:  []target{versus(fmt.Sprintf("writes/s with TLS: %s, %d in flight, %d bytes", c.way.name, c.clients, c.valueSize), rate, secured, plain, unbounded)},
		})
	}
	return trials
}
