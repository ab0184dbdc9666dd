package nacosapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// An ephemeral instance that is registered over HTTP has a lease of its own, which
// its beats renew. Any node finds that lease by the instance, and so keeps nothing.

const (
	// beatLease starts the ids of such leases, and of no session's.
	beatLease = "beat-"

	defaultBeatInterval = 5 * time.Second
	defaultBeatTimeout  = 15 * time.Second

	beatTaken   = 10200
	beatUnknown = 20404 // The client registers again.
)

// rhythm is how often an instance beats, and how long it may be silent.
type rhythm struct{ interval, timeout time.Duration }

func rhythmOf(metadata map[string]string) (rhythm, error) {
	var err error
	millis := func(key string, fallback time.Duration) time.Duration {
		text, given := metadata[key]
		if !given {
			return fallback
		}
		n, _ := parseCount(text)
		if n < 1 || int64(n) > naming.MaxTTL.Milliseconds() {
			err = processors.Invalid.Errorf("%s is %.80q; it must be milliseconds, up to %v", key, text, naming.MaxTTL)
		}
		return time.Duration(n) * time.Millisecond
	}
	r := rhythm{
		millis("preserved.heart.beat.interval", defaultBeatInterval),
		min(millis("preserved.heart.beat.timeout", defaultBeatTimeout), millis("preserved.ip.delete.timeout", naming.MaxTTL)),
	}
	if err == nil && r.interval > r.timeout {
		err = processors.Invalid.Errorf("an instance that beats every %v would time out after %v", r.interval, r.timeout)
	}
	return r, err
}

// beating returns the registration at an address, and whether it lives by beats.
func (a *api) beating(ctx context.Context, name naming.InstanceName) (_ naming.Registration, beats bool, _ error) {
	found, err := troupe.Read(ctx, a.node, naming.GetEphemeral, name)
	return found.Value, strings.HasPrefix(found.Value.Lease, beatLease), err
}

func (a *api) addBeating(ctx context.Context, service naming.Service, i naming.Instance) error {
	r, err := rhythmOf(i.Metadata)
	if err != nil {
		return err
	}
	under := func(lease string) error {
		_, err := troupe.Write(ctx, a.node, naming.Register, naming.RegisterRequest{Lease: lease, TTL: r.timeout, Service: service, Instances: []naming.Instance{i}})
		return err
	}
	old, beats, err := a.beating(ctx, naming.InstanceName{Service: service, Address: i.Address})
	if err != nil {
		return err
	}
	if beats {
		if err := under(old.Lease); !errors.Is(err, naming.ErrLeaseGone) {
			return err
		}
	}
	return under(beatLease + rand.Text())
}

// removeBeating goes on until none shows: two registrations at once leave two leases.
func (a *api) removeBeating(ctx context.Context, name naming.InstanceName) error {
	for revoked := ""; ; {
		shown, beats, err := a.beating(ctx, name)
		switch {
		case err != nil || shown.Lease == "" || shown.Lease == revoked:
			return err
		case !beats && revoked != "":
			return nil
		case !beats:
			return processors.Rejected.Errorf("%v belongs to a client's connection, and goes with it; PUT enabled=false to hide it", name)
		}
		if _, err := troupe.Write(ctx, a.node, naming.Revoke, naming.RevokeRequest{Lease: shown.Lease}); err != nil {
			return err
		}
		revoked = shown.Lease
	}
}

type beat struct {
	naming.InstanceName
	// full describes the instance. A light beat only names it.
	full *instance
}

func readBeat(f *form) beat {
	type fullBeat struct {
		instance
		Cluster string `json:"cluster"`
	}
	f.ignore("ephemeral")
	full := optional(f, parseJSON[fullBeat], "beat")
	if full == nil {
		return beat{InstanceName: readInstanceName(f)}
	}
	service, beside := readService(f), readAddress(f)
	i := full.instance
	i.IP, i.Port, i.Cluster = cmp.Or(i.IP, beside.IP), cmp.Or(i.Port, beside.Port), cmp.Or(full.Cluster, beside.Cluster)
	return beat{naming.InstanceName{Service: service, Address: i.address()}, &i}
}

// beatResult is not wrapped in v2.
type beatResult struct {
	Code     int   `json:"code"`
	Interval int64 `json:"clientBeatInterval"`
	Light    bool  `json:"lightBeatEnabled"`
}

func (r beatResult) reply(bool) reply { return jsonReply(r) }

func beatAnswer(code int, metadata map[string]string) beatResult {
	r, _ := rhythmOf(metadata) // It was checked when the instance registered.
	return beatResult{code, r.interval.Milliseconds(), true}
}

func (a *api) beat(ctx context.Context, b beat) (beatResult, error) {
	shown, beats, err := a.beating(ctx, b.InstanceName)
	if beats {
		var renewal naming.RenewResult
		renewal, err = troupe.Write(ctx, a.node, naming.Renew, naming.RenewRequest{Leases: []string{shown.Lease}})
		beats = renewal.Gone == nil
	}
	switch {
	case err != nil:
		return beatResult{}, err
	case beats:
		return beatAnswer(beatTaken, shown.Metadata), nil
	case b.full == nil:
		return beatAnswer(beatUnknown, nil), nil
	}
	return beatAnswer(beatTaken, b.full.Metadata), a.addBeating(ctx, b.Service, b.full.registered())
}
