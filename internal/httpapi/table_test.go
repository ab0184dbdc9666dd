package httpapi

import (
	"github.com/troupe/troupe"
	"github.com/troupe/troupe/security"
)

// Needs is what an operation takes: a role, and query parameters.
type Needs struct {
	Role   security.Role
	Params []string
}

// Table shows the routes to the tests outside this package, by "METHOD PATTERN".
func Table(node *troupe.Node) map[string]Needs {
	table := map[string]Needs{}
	for _, rt := range (api{node: node}).table() {
		for _, method := range rt.methods {
			table[method+" "+rt.pattern] = Needs{rt.role, rt.params}
		}
	}
	return table
}
