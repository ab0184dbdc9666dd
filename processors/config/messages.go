package config

import (
	"cmp"
	"errors"
	"fmt"
)

// PublishRequest is the payload of [Publish].
type PublishRequest struct {
	Document
	Author
	// Merge keeps the config's type, app, description and tags where the request has none.
	Merge bool `json:"merge,omitzero"`
}

// Validate requires a key and content.
func (r PublishRequest) Validate() error { return cmp.Or(r.Document.Validate(), r.check()) }

// CASRequest is the payload of [CAS].
type CASRequest struct {
	PublishRequest
	// MD5 is that of the content to replace, or empty if the config must not exist.
	MD5 string `json:"md5,omitzero"`
	// OrCreate lets a missing config be created whatever MD5 says, as Nacos does.
	OrCreate bool `json:"orCreate,omitzero"`
}

// Validate requires a key and content.
func (r CASRequest) Validate() error {
	return cmp.Or(r.PublishRequest.Validate(), checkText("md5", r.MD5, MaxLabel))
}

// DeleteRequest is the payload of [Delete].
type DeleteRequest struct {
	Key
	Author
}

// Validate requires a key.
func (r DeleteRequest) Validate() error { return cmp.Or(r.Key.Validate(), r.check()) }

// DeleteResult is the result of [Delete].
type DeleteResult struct {
	// Found says whether there was such a config.
	Found bool `json:"found"`
}

// RollbackRequest is the payload of [Rollback].
type RollbackRequest struct {
	Key
	// Revision is the one to bring back. That of a deletion brings back what it deleted.
	Revision uint64 `json:"revision"`
	Author
}

// Validate requires a key and a revision.
func (r RollbackRequest) Validate() error {
	return cmp.Or(RevisionRequest{r.Key, r.Revision}.Validate(), r.check())
}

// GetResult is the result of [Get], whose payload is a [Key], and of [Revision] and [Previous].
type GetResult struct {
	Found  bool   `json:"found"`
	Config Config `json:"config,omitzero"`
}

// MD5sRequest is the payload of [MD5s].
type MD5sRequest struct {
	Keys []Key `json:"keys,omitzero"`
}

// Validate requires every key to be well-formed.
func (r MD5sRequest) Validate() error {
	for i, key := range r.Keys {
		if err := key.Validate(); err != nil {
			return fmt.Errorf("keys[%d]: %w", i, err)
		}
	}
	return nil
}

// MD5sResult is the result of [MD5s].
type MD5sResult struct {
	// MD5s are in the order of the keys. That of a missing config is empty.
	MD5s []string `json:"md5s"`
}

// HistoryResult is the result of [History], whose payload is a [Key].
type HistoryResult struct {
	// Revisions are all that are kept, the present one included.
	Revisions []Config `json:"revisions"`
}

// RevisionRequest is the payload of [Revision].
type RevisionRequest struct {
	Key
	Revision uint64 `json:"revision"`
}

// Validate requires a key and a revision.
func (r RevisionRequest) Validate() error {
	if r.Revision == 0 {
		return errors.New(`field "revision" is required, and starts at 1`)
	}
	return r.Key.Validate()
}

// PreviousRequest is the payload of [Previous].
type PreviousRequest struct {
	Key
	// Revision is the one to look back from; 0 means the config's newest.
	Revision uint64 `json:"revision,omitzero"`
}
