package httpapi

import (
	"net/url"
	"slices"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// params is a request's query string.
type params struct {
	timeout     time.Duration
	consistency groups.Consistency
}

// parseParams refuses what it does not know, since a misspelt option would
// otherwise change a call's meaning in silence.
func parseParams(query string, known []string) (p params, err error) {
	if query == "" {
		return p, nil
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		return p, processors.Invalid.Errorf("the query string is malformed: %v", err)
	}
	for name, given := range values {
		switch {
		case !slices.Contains(known, name):
			return p, processors.Invalid.Errorf("unknown parameter %.80q; this route takes %v", name, known)
		case len(given) > 1:
			return p, processors.Invalid.Errorf("parameter %q is given twice", name)
		}
	}
	if values.Has(timeoutParam) {
		text := values.Get(timeoutParam)
		if p.timeout, err = time.ParseDuration(text); err != nil || p.timeout <= 0 {
			return p, processors.Invalid.Errorf("the timeout is %.80q; it must be a positive duration, such as 500ms or 2s", text)
		}
	}
	p.consistency = groups.Consistency(values.Get(consistencyParam))
	return p, nil
}

func (p params) encode() string {
	values := url.Values{}
	if p.timeout != 0 {
		values.Set(timeoutParam, p.timeout.String())
	}
	if p.consistency != "" {
		values.Set(consistencyParam, string(p.consistency))
	}
	return values.Encode()
}
