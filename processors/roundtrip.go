package processors

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
)

// checkMessage refuses a payload or result type whose values might not come
// back from JSON as they went in. The error starts with the path to the cause.
func checkMessage(t reflect.Type) error { return audit{seen: map[reflect.Type]bool{}}.root(t) }

// checkState is checkMessage for state, where even a nil in place of an empty
// map would set one replica apart from the others.
func checkState(t reflect.Type) error {
	return audit{seen: map[reflect.Type]bool{}, state: true}.root(t)
}

type audit struct {
	seen  map[reflect.Type]bool
	state bool
}

func (a audit) root(t reflect.Type) error { return a.check(t, typeName(t)) }

func typeName(t reflect.Type) string {
	if t.Kind() == reflect.Struct {
		return cmp.Or(t.Name(), "struct")
	}
	return cmp.Or(t.Name(), t.String())
}

func (a audit) check(t reflect.Type, path string) error {
	if a.seen[t] {
		return nil
	}
	a.seen[t] = true
	if table, ok := asFreezer(t); ok {
		return a.check(table.element(), path+"[]")
	}
	if encodesItself(t) {
		return a.checkMethods(t, path)
	}
	switch t.Kind() {
	case reflect.Struct:
		return a.checkStruct(t, path)
	case reflect.Slice, reflect.Array:
		return a.check(t.Elem(), path+"[]")
	case reflect.Map:
		if !isKey(t.Key()) {
			return fmt.Errorf("%s: a map's key must be a string, a number or a type with text methods, not %s", path, t.Key())
		}
		return cmp.Or(a.check(t.Key(), path+"[key]"), a.check(t.Elem(), path+"[]"))
	case reflect.Pointer:
		if canBeNil(t.Elem()) && !implements(t.Elem(), textUnmarshaler) {
			return fmt.Errorf("%s: a pointer to a nil %s would come back as a nil pointer; drop the pointer", path, t.Elem())
		}
		return a.check(t.Elem(), path)
	case reflect.Interface:
		return fmt.Errorf("%s: an interface loses its type, and large integers their digits; use a concrete type or json.RawMessage", path)
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%s: a %s has no JSON form", path, t.Kind())
	}
	return nil
}

func isKey(t reflect.Type) bool {
	return t.Kind() == reflect.String || isNumber(t) || implements(t, textUnmarshaler)
}

// checkMethods trusts a type that encodes and decodes itself, if the methods
// really are about all of it.
func (a audit) checkMethods(t reflect.Type, path string) error {
	marshal, unmarshal := methodOf(t, marshalers), methodOf(t, unmarshalers)
	if marshal == "" || unmarshal == "" {
		return fmt.Errorf("%s: %s has %s, but no method for the other direction", path, t, marshal+unmarshal)
	}
	for _, method := range []string{marshal, unmarshal} {
		field, lent := lender(t, method)
		if !lent {
			continue
		}
		if t.NumField() > 1 || field.Type.Kind() == reflect.Pointer {
			return fmt.Errorf("%s: it would be encoded by the %s of its embedded %s alone; give that field a name", path, method, field.Type)
		}
		if err := a.check(field.Type, path+"."+field.Name); err != nil {
			return err
		}
	}
	return nil
}

func (a audit) checkStruct(t reflect.Type, path string) error {
	owners := map[string]string{}
	for _, m := range members(t) {
		fieldPath := path + "." + m.Name
		if err := a.checkMember(m); err != nil {
			return fmt.Errorf("%s: %w", fieldPath, err)
		}
		if owner, taken := owners[m.name]; taken {
			return fmt.Errorf("%s: its JSON name %q is also that of %s", fieldPath, m.name, owner)
		}
		owners[m.name] = m.Name
		if err := a.check(m.Type, fieldPath); err != nil {
			return err
		}
	}
	// The library finds the rest, such as a malformed tag, when it first meets the type.
	if err := json.Unmarshal([]byte("{}"), reflect.New(t).Interface(), codec); err != nil {
		return fmt.Errorf("%s: %w", path, explain(err))
	}
	return nil
}

func (a audit) checkMember(m member) error {
	switch {
	case !m.IsExported():
		return errors.New("the field is unexported")
	case m.Tag.Get("json") == "-":
		return errors.New(`the field is tagged json:"-"`)
	case m.inline:
		return errors.New("only a struct can be embedded, and not by pointer; give the field a JSON name")
	case m.has("string") && !isNumber(pointee(m.Type)):
		return errors.New("the option string is for numbers only")
	case m.has("omitzero") && definesZero(m.Type):
		return errors.New("omitzero would drop every value that its IsZero method accepts; remove the option")
	case m.has("omitempty") && a.state && canBeNil(m.Type) && m.Type.Kind() != reflect.Pointer:
		return fmt.Errorf("omitempty would turn an empty %s into nil; use omitzero", m.Type.Kind())
	}
	return nil
}
