package httpapi

import (
	"net/http"
	"strings"

	"github.com/troupe/troupe/security"
)

// anyone is the role of a route that needs no token.
const anyone security.Role = ""

// Token is the bearer token of a request, or empty.
func Token(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// authorize also leaves a record of who has used an admin's rights.
func (a api) authorize(r *http.Request, need security.Role) error {
	if need == anyone {
		return nil
	}
	grant, err := a.node.Credentials().Authorize(Token(r), need)
	if err == nil && need == security.Admin && grant.Holder != "" {
		a.logger.Info("admin request", "holder", grant.Holder, "from", r.RemoteAddr, "path", r.URL.Path)
	}
	return err
}
