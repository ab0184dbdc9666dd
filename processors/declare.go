package processors

import (
	"fmt"
	"reflect"
)

// This file lends the typed layer to a Definition that is not a Def.

// DeclareCommand lists a command in spec, which is d's, and whose name and shards must
// be final. It returns a handle even if it fails, and every call by that handle fails too.
func DeclareCommand[C, R any](d Definition, spec *Spec, op string, forEntity bool, options ...CommandOption) (*CommandOp[C, R], error) {
	c := &CommandOp[C, R]{handle[C]{name: op, forEntity: forEntity}}
	return c, declareIn[C, R](d, spec, "command", &c.handle, spec.Commands, options)
}

// DeclareQuery is DeclareCommand for a query.
func DeclareQuery[Q, R any](d Definition, spec *Spec, op string, forEntity bool) (*QueryOp[Q, R], error) {
	q := &QueryOp[Q, R]{handle[Q]{name: op, forEntity: forEntity}}
	return q, declareIn[Q, R](d, spec, "query", &q.handle, spec.Queries, nil)
}

func declareIn[P, R any](d Definition, spec *Spec, kind string, h *handle[P], operations map[string]Operation, options []CommandOption) error {
	h.address = new(newAddress(spec.Name, spec.Shards))
	err := declare[P, R](d, h, operations, options)
	if err != nil {
		h.mistake = Invalid.Errorf("definition %q: %s %q: %v", spec.Name, kind, h.name, err)
	}
	return err
}

// UndeclaredCommand is the handle of a command that a mistake has kept from being declared.
func UndeclaredCommand[C, R any](op string, mistake error) *CommandOp[C, R] {
	return &CommandOp[C, R]{handle[C]{name: op, mistake: mistake}}
}

// UndeclaredQuery is UndeclaredCommand for a query.
func UndeclaredQuery[Q, R any](op string, mistake error) *QueryOp[Q, R] {
	return &QueryOp[Q, R]{handle[Q]{name: op, mistake: mistake}}
}

// Marshal encodes a payload or a result.
func Marshal[T any](value T) ([]byte, error) { return encode(&value, codec) }

// Unmarshal reverses Marshal.
func Unmarshal[T any](data []byte) (T, error) { return decode[T](data) }

// UnmarshalPayload decodes what a caller has sent, and validates it. Its error is Invalid.
func UnmarshalPayload[P any](data []byte) (P, error) { return vetPayload[P](data) }

// CheckStored refuses a type whose values might not come back from JSON exactly.
func CheckStored[T any]() error {
	if err := checkState(reflect.TypeFor[T]()); err != nil {
		return fmt.Errorf("JSON cannot hold %w", err)
	}
	return nil
}

// CheckCarried is CheckStored for a value that may come back with nil in place of empty.
func CheckCarried[T any]() error {
	if err := checkMessage(reflect.TypeFor[T]()); err != nil {
		return fmt.Errorf("JSON cannot carry %w", err)
	}
	return nil
}
