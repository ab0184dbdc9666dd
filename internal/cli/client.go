package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

// tokenVariable has no flag, since anyone on a machine can read a command line.
const tokenVariable = "TROUPE_TOKEN"

func (g *globals) client() (_ *httpapi.Client, err error) {
	var access httpapi.Access
	if g.CA != "" {
		if access.Roots, err = security.LoadRoots(g.CA); err != nil {
			return nil, processors.Invalid.Errorf("--ca: %v", err)
		}
	}
	if access.Token, err = secret("--token-file", g.TokenFile, tokenVariable); err != nil {
		return nil, err
	}
	return httpapi.NewClient(g.Server, access)
}

// secret is the one word in a file or, if no file is named, in a variable.
func secret(flag, path, variable string) (string, error) {
	text, origin := os.Getenv(variable), variable
	if path != "" {
		data, err := os.ReadFile(path)
		if err != nil { // The path is not quoted: it may be the secret itself, given by mistake.
			return "", processors.Invalid.Errorf("%s must name a file that can be read: %v", flag, errors.Unwrap(err))
		}
		text, origin = string(data), path
	}
	word := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if word == "" && path != "" || strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", processors.Invalid.Errorf("%s must hold a token and nothing else, on one line of ASCII or UTF-8", origin)
	}
	return word, nil
}
