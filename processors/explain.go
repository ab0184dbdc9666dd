package processors

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// explain rewords an error of the JSON library for someone who knows the JSON
// but not the Go types. The library also varies its wording from one process to
// the next, which a stored result must not.
func explain(err error) error {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return explainMeaning(e)
	}
	e, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(e, jsontext.ErrDuplicateName):
		return fmt.Errorf("%s appears twice", subject(e.JSONPointer))
	case errors.Is(e, io.ErrUnexpectedEOF):
		return errors.New("malformed JSON: it ends too soon")
	case e.JSONPointer != "":
		return fmt.Errorf("malformed JSON in %s: %w", subject(e.JSONPointer), e.Err)
	}
	return fmt.Errorf("malformed JSON at byte %d: %w", e.ByteOffset, e.Err)
}

func explainMeaning(e *json.SemanticError) error {
	where := subject(e.JSONPointer)
	switch {
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("unknown %s%s", where, knownFields(e.GoType))
	case errors.Is(e.Err, errNull):
		return fmt.Errorf("%s %w", where, errNull)
	case e.Err != nil && !isBadNumber(e):
		if e.JSONPointer == "" {
			return explain(e.Err)
		}
		return fmt.Errorf("%s: %w", where, explain(e.Err))
	case len(e.JSONValue) > 0:
		return fmt.Errorf("%s must be %s, not %.40s", where, expected(e.GoType, errors.Is(e.Err, strconv.ErrRange)), e.JSONValue)
	case e.JSONKind != 0:
		return fmt.Errorf("%s must be %s, not %s", where, expected(e.GoType, false), kindNames[e.JSONKind])
	}
	return fmt.Errorf("%s must be %s", where, expected(e.GoType, false))
}

// isBadNumber is false if a type's own method failed, since only that type knows
// what it wanted.
func isBadNumber(e *json.SemanticError) bool {
	return (errors.Is(e.Err, strconv.ErrSyntax) || errors.Is(e.Err, strconv.ErrRange)) && e.GoType != nil && !encodesItself(e.GoType)
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

func subject(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the value"
	}
	return fmt.Sprintf("field %.200q", strings.Join(slices.Collect(pointer.Tokens()), "."))
}

func knownFields(t reflect.Type) string {
	if t == nil || t.Kind() != reflect.Struct || encodesItself(t) {
		return ""
	}
	var names []string
	for _, m := range members(t) {
		names = append(names, m.name)
	}
	if len(names) == 0 {
		return "; there are no fields"
	}
	return "; the fields are " + strings.Join(names, ", ")
}

// expected describes the JSON that t is read from.
func expected(t reflect.Type, withRange bool) string {
	if t == nil {
		return "something else"
	}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		return "a whole number of nanoseconds"
	case t.Kind() == reflect.String, implements(t, textUnmarshaler):
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt() && withRange:
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		return fmt.Sprintf("an integer from %d to %d", -most-1, most)
	case zero.CanInt():
		return "an integer"
	case zero.CanUint():
		return fmt.Sprintf("an integer from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits()))
	case zero.CanFloat():
		return fmt.Sprintf("a number that fits a %d-bit float", t.Bits())
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	case (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem() == reflect.TypeFor[byte]():
		return "a base64 string"
	}
	return "an array"
}
