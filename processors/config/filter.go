package config

import (
	"cmp"
	"slices"
	"strings"
)

const (
	wildcard = "*"
	// MaxPattern is the most characters in each field of a [Filter].
	MaxPattern = 1024
)

// Filter chooses configs. Each string is a pattern for the whole of its field, in
// which '*' stands for any bytes. An empty one matches all, except that an empty
// namespace is the default one. A config with no type is found as [DefaultType].
type Filter struct {
	Namespace string `json:"namespace,omitzero"`
	Group     string `json:"group,omitzero"`
	DataID    string `json:"dataId,omitzero"`
	Type      string `json:"type,omitzero"`
	App       string `json:"app,omitzero"`
	Content   string `json:"content,omitzero"`
	// Tags, if there are any, keeps to the configs that have at least one of them.
	Tags []string `json:"tags,omitzero"`
}

// Validate holds every field to its limit.
func (f Filter) Validate() error {
	return cmp.Or(checkText("namespace", f.Namespace, MaxPattern), checkText("group", f.Group, MaxPattern), checkText("dataId", f.DataID, MaxPattern),
		checkText("type", f.Type, MaxPattern), checkText("app", f.App, MaxPattern), checkText("content", f.Content, MaxPattern), checkTags(f.Tags))
}

func (f Filter) keyPattern() Key {
	return Key{Namespace: f.Namespace, Group: cmp.Or(f.Group, wildcard), DataID: cmp.Or(f.DataID, wildcard)}.WithDefaults()
}

func (f Filter) accepts(d Document) bool {
	key := f.keyPattern()
	return matches(key.Namespace, d.Namespace) && matches(key.Group, d.Group) && matches(key.DataID, d.DataID) &&
		matches(f.Type, cmp.Or(d.Type, DefaultType)) && matches(f.App, d.App) &&
		(len(f.Tags) == 0 || slices.ContainsFunc(f.Tags, func(tag string) bool { return slices.Contains(d.Tags, tag) })) &&
		matches(f.Content, string(d.Content))
}

// matches passes over text once: with no wildcard but '*', the first place that
// each literal part fits is the best.
func matches(pattern, text string) bool {
	part, pattern, wild := strings.Cut(pattern, wildcard)
	if !wild {
		return part == "" || part == text
	}
	text, found := strings.CutPrefix(text, part)
	for found {
		if part, pattern, wild = strings.Cut(pattern, wildcard); !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, found = strings.Cut(text, part)
	}
	return false
}
