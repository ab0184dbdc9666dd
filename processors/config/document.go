package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/troupe/troupe/processors"
)

// DefaultType is what a config that was given no type counts as.
const DefaultType = "text"

// MaxTags is the most tags on a config.
const MaxTags = 16

// The most characters in each field that describes a config or a change.
const (
	MaxLabel            = 128 // a type, an app, a tag, a user or an address
	MaxDescription      = 1024
	MaxEncryptedDataKey = 4096
)

// Document is the part of a config that its author supplies.
type Document struct {
	Key
	Content Content `json:"content,omitzero"`
	// Type names the content's format, such as "yaml". Nothing holds the content to it.
	Type        string   `json:"type,omitzero"`
	App         string   `json:"app,omitzero"`
	Description string   `json:"description,omitzero"`
	Tags        []string `json:"tags,omitzero"`
	// EncryptedDataKey is kept for clients that encrypt the content themselves.
	EncryptedDataKey string `json:"encryptedDataKey,omitzero"`
}

// Validate requires a key and content, and holds every field to its limit.
func (d Document) Validate() error {
	return cmp.Or(d.Key.Validate(), d.Content.check(),
		checkText("type", d.Type, MaxLabel), checkText("app", d.App, MaxLabel), checkTags(d.Tags),
		checkText("description", d.Description, MaxDescription), checkText("encryptedDataKey", d.EncryptedDataKey, MaxEncryptedDataKey))
}

func checkTags(tags []string) error {
	if len(tags) > MaxTags {
		return fmt.Errorf(`field "tags" has %d tags; the limit is %d`, len(tags), MaxTags)
	}
	for _, tag := range tags {
		if strings.Contains(tag, ",") {
			return fmt.Errorf(`field "tags" has %.80q, but a comma separates tags in an export: give each as a string of its own`, tag)
		}
		if err := checkText("tags", tag, MaxLabel); err != nil {
			return err
		}
	}
	return nil
}

// over fills in from old what d leaves empty. The data key belongs to the content, and is not carried over.
func (d Document) over(old Document) Document {
	d.Type, d.App, d.Description = cmp.Or(d.Type, old.Type), cmp.Or(d.App, old.App), cmp.Or(d.Description, old.Description)
	if len(d.Tags) == 0 {
		d.Tags = old.Tags
	}
	return d
}

// Author is who made a change, in the caller's own words: nothing verifies it.
type Author struct {
	User string `json:"user,omitzero"`
	IP   string `json:"ip,omitzero"`
}

func (a Author) check() error {
	return cmp.Or(checkText("user", a.User, MaxLabel), checkText("ip", a.IP, MaxLabel))
}

// Action is what a change did to a config.
type Action string

// Skipped appears only in the report of an import.
const (
	Created Action = "created"
	Updated Action = "updated"
	Deleted Action = "deleted"
	Skipped Action = "skipped"
)

// Config is one revision of a config: the document as a change left it or, if the
// change deleted it, as it last was.
type Config struct {
	Document
	Stamp
	// ID is the revision that created the config.
	ID uint64 `json:"id"`
	// Size is the length of the content, for results that leave it out.
	Size   int    `json:"size"`
	Action Action `json:"action"`
	Author
	Created  time.Time `json:"created"`
	Modified time.Time `json:"modified"`
}

// encodedSize is the room that a value takes in a JSON array. One that cannot be
// encoded takes none, and fails the call that carries it.
func encodedSize[V any](value V) int {
	data, _ := processors.Marshal(value)
	return len(data) + len(",")
}
