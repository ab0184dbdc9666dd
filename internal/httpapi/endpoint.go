package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

const (
	// AllGroups stands for every group. No group can have it as a name, and no
	// unset variable turns into it.
	AllGroups = "*"
	// DefaultChangeTimeout is how long a change is waited for, if its caller does not say.
	DefaultChangeTimeout = 10 * time.Minute

	groupWildcard = "{group}"
)

// endpoint is one call of groups.Admin, defined once for the server and the
// client. A GET looks, and a POST changes.
type endpoint[In, Out any] struct {
	method, pattern string
	perform         func(ctx context.Context, admin groups.Admin, group string, in In) (Out, error)
}

// nothing is a request or a result with no fields.
type nothing struct{}

func (e endpoint[In, Out]) timeout(given time.Duration) time.Duration {
	if e.method == http.MethodGet {
		return cmp.Or(given, troupe.DefaultCallTimeout)
	}
	return cmp.Or(given, DefaultChangeTimeout)
}

func (e endpoint[In, Out]) route(a api) route {
	role := security.Admin
	if e.method == http.MethodGet {
		role = security.Read
	}
	return route{e.pattern, role, []string{e.method}, []string{timeoutParam}, func(w http.ResponseWriter, r *http.Request, p params) error {
		in, err := decodeBody[In](w, r)
		if err != nil {
			return err
		}
		group := r.PathValue("group")
		if group == AllGroups {
			group = ""
		}
		ctx, cancel := context.WithTimeout(r.Context(), e.timeout(p.timeout))
		defer cancel()
		defer context.AfterFunc(a.stopping, cancel)() // A change goes on without this node.
		out, err := e.perform(ctx, a.node.Admin(), group, in)
		if err == nil {
			reply(w, http.StatusOK, jsonLine(out))
		}
		return err
	}}
}

func decodeBody[In any](w http.ResponseWriter, r *http.Request) (in In, err error) {
	data, err := payload(w, r)
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); err != nil || len(data) == 0 {
		return in, err
	}
	if err := json.Unmarshal(data, &in, json.RejectUnknownMembers(true)); err != nil {
		return in, processors.Invalid.Errorf("the body does not fit this route: %v", err)
	}
	return in, nil
}

// call ignores group if the endpoint concerns none.
func (e endpoint[In, Out]) call(ctx context.Context, a AdminClient, group string, in In) (out Out, err error) {
	if strings.Contains(e.pattern, groupWildcard) && group != AllGroups {
		if err := processors.CheckName("group", group); err != nil {
			return out, err
		}
	}
	c, timeout := a.client, e.timeout(a.timeout)
	r := c.request(e.method, strings.Replace(e.pattern, groupWildcard, group, 1))
	r.URL.RawQuery = params{timeout: timeout}.encode()
	var body []byte
	if e.method == http.MethodGet {
		body, err = c.fetch(ctx, r, timeout)
	} else {
		setBody(r, jsonLine(in))
		body, err = c.submit(ctx, r, timeout, "the change")
	}
	if err == nil {
		err = json.Unmarshal(body, &out)
	}
	return out, c.orUnavailable(err)
}
