package testenv

import (
	"math/rand/v2"

	"github.com/troupe/troupe/processors"
)

// Workload is a definition, and the calls to test it with.
type Workload struct {
	Definition processors.Definition
	// Next makes up a call. Several goroutines use it at once, each with a
	// source of its own.
	Next func(*rand.Rand) Call
}

// Call is one command or query. [Command] and [Query] make one from typed values.
type Call struct {
	Op      string
	Data    []byte
	IsQuery bool
	// ShardKey chooses the group of a sharded definition. Without one, any will do.
	ShardKey string

	err error // why Data could not be encoded
}

// Command is the Call of a typed command.
func Command[C, R any](op *processors.CommandOp[C, R], command C) Call {
	data, err := op.Encode(command)
	return Call{Op: op.Name(), Data: data, err: err}
}

// Query is the Call of a typed query.
func Query[Q, R any](op *processors.QueryOp[Q, R], query Q) Call {
	data, err := op.Encode(query)
	return Call{Op: op.Name(), Data: data, IsQuery: true, err: err}
}
