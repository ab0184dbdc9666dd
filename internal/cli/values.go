package cli

import (
	"fmt"
	"net"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// verbatim replaces kong's reader of strings, which turns bytes that are not
// UTF-8 into U+FFFD, and so would change a payload in silence.
func verbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

// address is a HOST:PORT, or empty.
type address string

func (a *address) UnmarshalText(text []byte) error {
	if _, _, err := net.SplitHostPort(string(text)); err != nil && len(text) > 0 {
		return fmt.Errorf("%q is not HOST:PORT", text)
	}
	*a = address(text)
	return nil
}

// nodeList is ids with commas between. An empty id is kept, to be refused: an
// unset shell variable must not pass for a flag that was left out.
type nodeList []string

func (l *nodeList) UnmarshalText(text []byte) error {
	for id := range strings.SplitSeq(string(text), ",") {
		*l = append(*l, strings.TrimSpace(id))
	}
	return nil
}

// peers maps node ids to addresses. Each use of the flag adds to it.
type peers map[string]string

func (p *peers) UnmarshalText(text []byte) error {
	if *p == nil {
		*p = peers{}
	}
	for peer := range strings.SplitSeq(string(text), ",") {
		if peer = strings.TrimSpace(peer); peer == "" {
			continue
		}
		id, where, _ := strings.Cut(peer, "=")
		id, where = strings.TrimSpace(id), strings.TrimSpace(where)
		if _, _, err := net.SplitHostPort(where); err != nil {
			return fmt.Errorf("%q is not ID=HOST:PORT", peer)
		}
		if _, repeated := (*p)[id]; repeated {
			return fmt.Errorf("peer %q is given twice", id)
		}
		(*p)[id] = where
	}
	return nil
}
