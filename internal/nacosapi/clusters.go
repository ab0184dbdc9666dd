package nacosapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/naming"
)

// cluster has its name under the key of each version.
type cluster struct {
	Name     string            `json:"name"`
	NameV2   string            `json:"clusterName"`
	Checker  checker           `json:"healthChecker"`
	Metadata map[string]string `json:"metadata"`
}

type checker struct {
	Type string `json:"type"`
	Path string `json:"path,omitzero"`
	// Headers are name:value|name:value.
	Headers      string `json:"headers,omitzero"`
	ExpectedCode int    `json:"expectedResponseCode,omitzero"`
}

func clusterOf(name string, c naming.Cluster) cluster {
	headers := mapped(slices.Sorted(maps.Keys(c.Checker.Headers)), func(name string) string { return name + ":" + c.Checker.Headers[name] })
	kind := strings.ToUpper(string(cmp.Or(c.Checker.Type, naming.CheckTCP)))
	return cluster{name, name, checker{kind, c.Checker.Path, strings.Join(headers, "|"), c.Checker.ExpectedCode}, c.Metadata}
}

func parseChecker(text string) (naming.Checker, error) {
	given, err := parseJSON[checker](text)
	c := naming.Checker{Type: naming.CheckType(strings.ToLower(given.Type)), Path: given.Path, ExpectedCode: given.ExpectedCode, Headers: map[string]string{}}
	for header := range strings.FieldsFuncSeq(given.Headers, func(r rune) bool { return r == '|' }) {
		name, value, paired := strings.Cut(header, ":")
		if !paired {
			return c, fmt.Errorf("the header %.80q must be name:value", header)
		}
		c.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return c, err
}

func readCluster(f *form) naming.ServiceRequest {
	f.require("healthChecker")
	c := naming.Cluster{Checker: or(optional(f, parseChecker, "healthChecker"), naming.Checker{}), Metadata: readMetadata(f)}
	if port := f.count("checkPort"); !f.flag("useInstancePort4Check", port == 0) {
		c.Checker.Port = port
	}
	clusters := map[string]naming.Cluster{f.required("clusterName"): c}
	return naming.ServiceRequest{Service: readService(f), ServiceMetadata: naming.ServiceMetadata{Clusters: clusters}}
}

func (a *api) updateCluster(ctx context.Context, r naming.ServiceRequest) (string, error) {
	_, err := a.requireService(ctx, r.Service)
	if err == nil {
		_, err = troupe.Write(ctx, a.node, naming.AddService, r)
	}
	return ok(err)
}
