package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// What an empty namespace and an empty group stand for.
const (
	DefaultNamespace = "public"
	DefaultGroup     = "DEFAULT_GROUP"
)

// The most characters in each name.
const (
	MaxNamespace = 128
	MaxGroup     = 128
	MaxDataID    = 256
)

// Key names a config. Names are case-sensitive, and may hold any character but
// '*' and control characters.
type Key struct {
	Namespace string `json:"namespace,omitzero"`
	Group     string `json:"group,omitzero"`
	DataID    string `json:"dataId"`
}

// WithDefaults fills in an empty namespace and group, as every result does.
func (k Key) WithDefaults() Key {
	return Key{cmp.Or(k.Namespace, DefaultNamespace), cmp.Or(k.Group, DefaultGroup), k.DataID}
}

// Validate requires a data id, and well-formed names.
func (k Key) Validate() error {
	if k.DataID == "" {
		return errors.New(`field "dataId" is required, and must not be empty`)
	}
	return cmp.Or(checkName("namespace", k.Namespace, MaxNamespace), checkName("group", k.Group, MaxGroup), checkName("dataId", k.DataID, MaxDataID))
}

func checkName(field, name string, limit int) error {
	switch {
	case strings.Contains(name, wildcard):
		return fmt.Errorf("field %q is %.80q, but * is kept for searches", field, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("field %q is %.80q, which has a control character", field, name)
	case name != "" && strings.TrimSpace(name) == "":
		return fmt.Errorf("field %q has nothing but spaces", field)
	}
	return checkText(field, name, limit)
}

func checkText(field, text string, limit int) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("field %q is %.80q, which is not UTF-8", field, text)
	}
	if length := utf8.RuneCountInString(text); length > limit {
		return fmt.Errorf("field %q has %d characters; the limit is %d", field, length, limit)
	}
	return nil
}
