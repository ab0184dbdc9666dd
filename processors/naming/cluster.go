package naming

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Cluster describes the instances of a service that have one Address.Cluster. Its
// zero value is how a cluster that was never described behaves.
type Cluster struct {
	Checker  Checker           `json:"checker,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
}

// Validate holds each field to its limit.
func (c Cluster) Validate() error {
	return cmp.Or(c.Checker.Validate(), checkMap("metadata", c.Metadata))
}

func (c Cluster) normal() Cluster {
	c.Checker.Type = cmp.Or(c.Checker.Type, CheckTCP)
	c.Checker.Headers, c.Metadata = nilIfEmpty(c.Checker.Headers), nilIfEmpty(c.Metadata)
	return c
}

// CheckType is a way to check the health of persistent instances.
type CheckType string

const (
	// CheckTCP passes if a connection is accepted. It is the default.
	CheckTCP CheckType = "tcp"
	// CheckHTTP passes if a GET is answered with the expected code.
	CheckHTTP CheckType = "http"
	// CheckNone leaves health to [SetHealth].
	CheckNone CheckType = "none"
)

// Checker says how a cluster's persistent instances are checked.
type Checker struct {
	Type CheckType `json:"type,omitzero"`
	// Port is the one to check; 0 means each instance's own.
	Port int `json:"port,omitzero"`

	// The rest are for CheckHTTP. Path may have a query.
	Path    string            `json:"path,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	// ExpectedCode is 200 if it is 0.
	ExpectedCode int `json:"expectedCode,omitzero"`
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// Validate refuses an unknown type, and text that could not stand in a request.
func (c Checker) Validate() error {
	if !slices.Contains([]CheckType{"", CheckTCP, CheckHTTP, CheckNone}, c.Type) {
		return fmt.Errorf(`field "type" is %.80q; it must be tcp, http or none`, c.Type)
	}
	if strings.ContainsFunc(c.Path, unicode.IsControl) {
		return fmt.Errorf(`field "path" is %.80q; it must have no control characters`, c.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		if !headerName.MatchString(name) || strings.ContainsFunc(c.Headers[name], unicode.IsControl) {
			return fmt.Errorf("header %.80q must have an HTTP token as its name, and no control characters in its value", name)
		}
	}
	return cmp.Or(checkRange("port", c.Port, 0, math.MaxUint16), checkLength("path", c.Path, MaxText),
		checkMap("headers", c.Headers), checkOptional("expectedCode", c.ExpectedCode, 100, 599))
}
