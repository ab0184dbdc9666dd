package httpapi

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// params is a request's query string.
type params struct {
	timeout             time.Duration
	consistency         groups.Consistency
	entity, correlation string
	expected            *uint64
	prefix              string
	after               *processors.Position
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
	if values.Has(expectParam) {
		if p.expected, err = actors.ParseExpected(values.Get(expectParam)); err != nil {
			return p, err
		}
	}
	if values.Has(afterParam) {
		if p.after, err = processors.ParsePosition(values.Get(afterParam)); err != nil {
			return p, err
		}
	}
	p.entity, p.correlation, p.prefix = values.Get(entityParam), values.Get(correlationParam), values.Get(prefixParam)
	p.consistency = groups.Consistency(values.Get(consistencyParam))
	return p, nil
}

func (p params) encode() string {
	values := url.Values{}
	if p.timeout != 0 {
		values.Set(timeoutParam, p.timeout.String())
	}
	if p.expected != nil {
		values.Set(expectParam, strconv.FormatUint(*p.expected, 10))
	}
	if p.after != nil {
		values.Set(afterParam, p.after.String())
	}
	for name, value := range map[string]string{
		consistencyParam: string(p.consistency), entityParam: p.entity, correlationParam: p.correlation, prefixParam: p.prefix,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values.Encode()
}
