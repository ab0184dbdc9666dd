package naming

import (
	"cmp"
	"iter"
	"math"

	"github.com/troupe/troupe/processors"
)

// Paging chooses a page of a list. Its zero value is the first, as long as can be.
type Paging struct {
	// From is the Next of the page before.
	From string `json:"from,omitzero"`
	// Limit is the most items to return; 0 means as many as fit in an answer.
	Limit int `json:"limit,omitzero"`
}

// Validate refuses a negative limit.
func (p Paging) Validate() error { return checkRange("limit", p.Limit, 0, math.MaxInt32) }

// Page is a part of a list, in the byte order of watch keys.
type Page[V any] struct {
	Items []V `json:"items"`
	// Count is the length of the whole list.
	Count int `json:"count"`
	// Next is where the next page starts. It is empty on the last.
	Next string `json:"next,omitzero"`
}

// ListRequest asks for what a group holds of one service.
type ListRequest struct {
	Service Service `json:"service"`
	Paging
}

// Validate checks the service and the paging.
func (r ListRequest) Validate() error { return cmp.Or(r.Service.Validate(), r.Paging.Validate()) }

// Scope chooses services. Its zero value is the default group of the default namespace.
type Scope struct {
	Namespace string `json:"namespace,omitzero"`
	Group     string `json:"group,omitzero"`
	// AllGroups overrides Group. AllNamespaces overrides all three.
	AllGroups     bool `json:"allGroups,omitzero"`
	AllNamespaces bool `json:"allNamespaces,omitzero"`
}

func (s Scope) prefix() string {
	named := Service{Namespace: s.Namespace, Group: s.Group}.WithDefaults()
	switch {
	case s.AllNamespaces:
		return ""
	case s.AllGroups:
		return path(named.Namespace)
	}
	return path(named.Namespace, named.Group)
}

// ServicesRequest asks for the names of services.
type ServicesRequest struct {
	Scope
	Paging
}

// Validate checks the scope and the paging.
func (r ServicesRequest) Validate() error {
	return cmp.Or(checkScope(r.Namespace, r.Group), r.Paging.Validate())
}

// listServices pages the keys of a table that is by Service.Prefix.
func listServices[V any](table *processors.Table[V], r ServicesRequest) (Page[Service], error) {
	page := fill(func(yield func(string, Service) bool) {
		for key := range table.Range(r.prefix(), r.From) {
			if service, _ := ServiceOf(key); !yield(key, service) {
				return
			}
		}
	}, r.Limit)
	for range table.Range(r.prefix(), "") {
		page.Count++
	}
	return page, nil
}

type sized interface {
	// sizeBound is the most bytes that the value can take in an answer.
	sizeBound() int
}

func (s Service) sizeBound() int { return sizeBound(nil, s.Namespace, s.Group, s.Name) }

func sizeBound(metadata map[string]string, texts ...string) int {
	const fieldsAndNumbers = 192
	n := textBytes(metadata)
	for _, text := range texts {
		n += len(text)
	}
	return fieldsAndNumbers + len(`"":"",`)*len(metadata) + len(`\u0000`)*n
}

// pageRoom leaves enough of an answer for the count and the longest key.
const pageRoom = processors.MaxAnswer - 16<<10

func fill[V sized](rows iter.Seq2[string, V], limit int) Page[V] {
	page, room := Page[V]{Items: []V{}}, pageRoom
	for key, value := range rows {
		if room -= value.sizeBound(); room < 0 || limit > 0 && len(page.Items) == limit {
			page.Next = key
			break
		}
		page.Items = append(page.Items, value)
	}
	return page
}
