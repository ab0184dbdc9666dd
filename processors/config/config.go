// Package config is a replicated store of configuration files, with history. It
// does what the config store of Nacos does.
//
// Every change gets a revision above all that the group has given before. The
// revision that it replaces is kept for [HistoryWindow], and can be brought back.
package config

import (
	"errors"

	"github.com/troupe/troupe/processors"
)

var definition = processors.Define("config", func() *store { return &store{} })

// Definition defines the group "config".
var Definition processors.Definition = definition

var (
	// Publish creates or replaces a config.
	Publish = processors.Command(definition, "publish", (*store).publish)
	// CAS is Publish, if the config has the MD5 given.
	CAS = processors.Command(definition, "cas", (*store).compareAndSet)
	// Delete removes a config. A missing one is not an error.
	Delete = processors.Command(definition, "delete", (*store).delete)
	// Rollback publishes an earlier revision again, even that of a deleted config.
	Rollback = processors.Command(definition, "rollback", (*store).rollback)
	// Import publishes many configs in one step.
	Import = processors.Command(definition, "import", (*store).importAll)

	// Get reads one config.
	Get = processors.Query(definition, "get", (*store).get)
	// MD5s reads the MD5 of each of many configs.
	MD5s = processors.Query(definition, "md5s", (*store).md5s)
	// Search reads a page of the configs that match a filter.
	Search = processors.Query(definition, "search", (*store).search)
	// Export reads a page of configs in the form that Import takes.
	Export = processors.Query(definition, "export", (*store).export)
	// History lists a config's revisions, newest first, without their content.
	History = processors.Query(definition, "history", (*store).history)
	// Revision reads one revision of a config.
	Revision = processors.Query(definition, "revision", (*store).revision)
	// Previous reads the revision that came before another.
	Previous = processors.Query(definition, "previous", (*store).previous)
)

// The reasons for which a write is rejected. A rejected write changes nothing.
var (
	// ErrMD5Mismatch rejects a CAS that expected other content, or none, or some.
	ErrMD5Mismatch = errors.New("MD5 mismatch")
	// ErrExists rejects an Import under [Abort].
	ErrExists = errors.New("a config exists already")
	// ErrNoRevision rejects a Rollback to a revision that is not in the config's history.
	ErrNoRevision = errors.New("no such revision")
)
