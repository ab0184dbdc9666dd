package processors

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
)

var (
	errNilFunc   = errors.New("its function is nil")
	errDuplicate = errors.New("it is defined twice")
)

// CommandOp is the caller's side of a command that takes a C and returns an R.
type CommandOp[C, R any] struct{ handle[C] }

// Command adds a command to d. apply must be deterministic, and should decide
// before it changes anything: its error is a rejection, and undoes nothing.
//
// If C has a method Validate() error, that vets each payload before it is logged.
func Command[S, C, R any](d *Def[S], op string, apply func(*S, Entry, C) (R, error), options ...CommandOption) *CommandOp[C, R] {
	c := &CommandOp[C, R]{handle[C]{name: op}}
	c.mistake = d.extend("command", op, func() error {
		if apply == nil {
			return errNilFunc
		}
		if err := declare[C, R](d, &c.handle, d.spec.Commands, options); err != nil {
			return err
		}
		if d.spec.Commands[op].Internal {
			return errors.New("nothing could run it: Internal is for the commands of entities only")
		}
		c.address = &d.address
		d.commands[op] = func(state *S, e Entry, data []byte) ([]byte, error) {
			command, err := decodePayload[C](data)
			if err != nil {
				return nil, Halt(fmt.Errorf("this build cannot decode command %q: %w", op, err))
			}
			result, err := apply(state, e, command)
			if err != nil {
				return nil, err
			}
			encoded, err := encode(&result, codec)
			if err != nil {
				return nil, Unknown.Errorf("command %q was applied, but its result cannot be encoded: %v", op, err)
			}
			return encoded, nil
		}
		return nil
	})
	return c
}

// Decode reads the command's result.
func (c *CommandOp[C, R]) Decode(data []byte) (R, error) {
	result, err := decode[R](data)
	if err != nil {
		return result, Unknown.Errorf("command %q was applied, but its result cannot be decoded: %v", c.name, err)
	}
	return result, nil
}

// QueryOp is the caller's side of a query that takes a Q and returns an R.
type QueryOp[Q, R any] struct{ handle[Q] }

// Query adds a query to d. query must not change the state. Its result may
// point into the state, since it is encoded before the next command runs.
//
// If Q has a method Validate() error, that vets each payload.
func Query[S, Q, R any](d *Def[S], op string, query func(*S, Q) (R, error)) *QueryOp[Q, R] {
	q := &QueryOp[Q, R]{handle[Q]{name: op}}
	q.mistake = d.extend("query", op, func() error {
		if query == nil {
			return errNilFunc
		}
		if err := declare[Q, R](d, &q.handle, d.spec.Queries, nil); err != nil {
			return err
		}
		q.address = &d.address
		d.queries[op] = func(state *S, data []byte) ([]byte, error) {
			question, err := vetPayload[Q](data)
			if err != nil {
				return nil, err
			}
			result, err := query(state, question)
			if err != nil {
				return nil, err
			}
			encoded, err := encode(&result, codec)
			if err != nil {
				return nil, fmt.Errorf("the result of query %q cannot be encoded: %w", op, err)
			}
			return encoded, nil
		}
		return nil
	})
	return q
}

// Decode reads the query's result.
func (q *QueryOp[Q, R]) Decode(data []byte) (R, error) {
	result, err := decode[R](data)
	if err != nil {
		return result, Invalid.Errorf("the result of query %q cannot be decoded: %v", q.name, err)
	}
	return result, nil
}

// declare lists an operation whose payload is a P and whose result is an R.
func declare[P, R any](d Definition, h *handle[P], operations map[string]Operation, options []CommandOption) error {
	if _, ok := operations[h.name]; ok {
		return errDuplicate
	}
	if err := cmp.Or(CheckCarried[P](), CheckCarried[R]()); err != nil {
		return err
	}
	op := Operation{Check: checkPayload[P], Canonical: canonicalizer[P](), ForEntity: h.forEntity}
	if err := applyOptions(&op, options); err != nil {
		return err
	}
	if len(options) == 0 && isPlain(reflect.TypeFor[P]()) {
		op.voucher = &voucher{issuer: d}
	}
	operations[h.name], h.voucher = op, op.voucher
	return nil
}

// handle is what the callers of commands and of queries have in common.
type handle[P any] struct {
	name      string
	address   *address
	voucher   *voucher
	forEntity bool
	// mistake says why the operation is not part of its definition.
	mistake error
}

// Name is the operation's name.
func (h *handle[P]) Name() string { return h.name }

// Group names the group to call. shardKey must be empty unless the definition
// is sharded, and must not be empty if it is.
func (h *handle[P]) Group(shardKey string) (string, error) {
	if h.mistake != nil {
		return "", h.mistake
	}
	return h.address.group(shardKey)
}

// Shard names the group of one shard.
func (h *handle[P]) Shard(shard int) (string, error) {
	if h.mistake != nil {
		return "", h.mistake
	}
	return h.address.shard(shard)
}

// GroupOf names the group that holds an entity.
func (h *handle[P]) GroupOf(entity string) (string, error) {
	if h.mistake != nil {
		return "", h.mistake
	}
	return h.address.shard(h.address.spec.ShardOf(entity))
}

// EntityType names the type of entity that the operation is for. It is empty
// if the operation is for a group.
func (h *handle[P]) EntityType() string {
	if !h.forEntity {
		return ""
	}
	return h.address.spec.Name
}

// Encode returns the bytes of a payload.
func (h *handle[P]) Encode(payload P) ([]byte, error) { return h.encode(&payload) }

func (h *handle[P]) encode(payload *P) ([]byte, error) {
	if h.mistake != nil {
		return nil, h.mistake
	}
	data, err := encode(payload, codec)
	if err != nil {
		return nil, Invalid.Errorf("the payload of %q cannot be encoded: %v", h.name, err)
	}
	return data, nil
}

// Prepare is Encode for package troupe's typed calls. It vouches for a payload
// that it knows to be valid; any other is left for Check to explain.
func (h *handle[P]) Prepare(payload P) (p Payload, err error) {
	if p.Data, err = h.encode(&payload); err == nil && h.voucher != nil && checkNesting(p.Data) == nil && isValid(&payload) {
		p.voucher = h.voucher
	}
	return p, err
}
