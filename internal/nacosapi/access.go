package nacosapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

// anyone is the role of what needs no token. It is not the zero Role, which no token has.
const anyone security.Role = "anyone"

// tokenName is that of a parameter, of an HTTP header and of a payload's header.
const tokenName = "accessToken"

// pass is a token, with the name of its holder if the client has given that.
type pass struct{ token, username string }

// readPass also takes a login's parameters, which some clients send with each request.
func readPass(f *form, bearer string) pass {
	if token := cmp.Or(bearer, f.header.Get(tokenName), f.unread[tokenName]); token != "" {
		return pass{token: token}
	}
	return pass{f.unread["password"], f.unread["username"]}
}

func (a *api) authorize(p pass, need security.Role) (security.Grant, error) {
	if need == anyone {
		return security.Grant{}, nil
	}
	grant, err := a.node.Credentials().Authorize(p.token, need)
	if err == nil && a.secured() && p.username != "" && p.username != grant.Holder {
		return security.Grant{}, processors.Unauthorized.Errorf("the username is not that of the token's holder")
	}
	return grant, err
}

// admit authorizes a request and reads its body. Until a token is seen, it reads only a small form.
func (a *api) admit(w http.ResponseWriter, r *http.Request, f *form, need security.Role) (security.Grant, error) {
	stranger := need == anyone || a.secured() && f.pass.token == ""
	if stranger {
		f.readEncoded(w, r, maxFormBeforeToken)
	}
	if stranger && need != anyone && errors.Is(f.err, processors.TooLarge) {
		return security.Grant{}, processors.Unauthorized.Errorf("a form of over %d bytes needs a token in the URL or in a header", maxFormBeforeToken)
	}
	grant, err := a.authorize(f.pass, need)
	if err != nil || need == anyone {
		return grant, err
	}
	if !stranger {
		f.readEncoded(w, r, maxRequest)
	}
	f.readDocument(w, r)
	return grant, nil
}

func (a *api) secured() bool { return a.node.Credentials() != nil }

type loginResult struct {
	Token    string `json:"accessToken"`
	Seconds  int64  `json:"tokenTtl"`
	Admin    bool   `json:"globalAdmin"`
	Username string `json:"username"`
}

func readLogin(f *form) pass { return pass{f.text("password"), f.text("username")} }

// login gives back the token that it is given, so that every node takes it and none keeps a session.
func (a *api) login(_ context.Context, p pass) (loginResult, error) {
	switch {
	case !a.secured(): // Lest anyone believe that a password guards this port. Clients go on without one.
		return loginResult{}, unsupported("authentication", "this node has no --certs, and takes every request; give the client no username")
	case p.username == "" || p.token == "":
		return loginResult{}, processors.Unauthorized.Errorf("a token is needed as the password, and its holder as the username")
	}
	grant, err := a.authorize(p, security.Read)
	if err != nil {
		return loginResult{}, err
	}
	return loginResult{p.token, int64(time.Until(grant.Expires) / time.Second), grant.Role == security.Admin, grant.Holder}, nil
}
