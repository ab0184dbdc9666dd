package processors

import (
	stdjson "encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A typed call holds its payload as a value, so it can validate that, and spare
// Check a decoding. That is sound only where decoding gives the same value back.

// voucher identifies one typed operation of one definition.
type voucher struct{ issuer Definition }

// Payload is a command or a query that its typed handle has encoded.
type Payload struct {
	Data    []byte
	voucher *voucher
}

// Trusts reports whether p is known to pass Check, which then need not decode it.
func (op *Operation) Trusts(p Payload) bool { return p.voucher != nil && p.voucher == op.voucher }

// withOwnVouchers drops the vouchers that d has taken over from a definition
// which it wraps, since it may have replaced their Check.
func withOwnVouchers(d Definition, operations map[string]Operation) map[string]Operation {
	operations = maps.Clone(operations)
	for name, op := range operations {
		if op.voucher != nil && op.voucher.issuer != d {
			op.voucher = nil
			operations[name] = op
		}
	}
	return operations
}

// isPlain reports whether t is made of strings, numbers, booleans and raw JSON
// alone. Any other value may come back changed, or nest too deep to be decoded.
func isPlain(t reflect.Type) bool {
	switch {
	case encodesItself(t):
		return false
	case t.Kind() == reflect.Struct:
		return !slices.ContainsFunc(members(t), func(m member) bool { return !isPlain(m.Type) && !isExactlyRaw(m) })
	}
	return t.Kind() == reflect.String || t.Kind() == reflect.Bool || isNumber(t)
}

// isExactlyRaw reports whether m is raw JSON that keeps nil and null apart.
func isExactlyRaw(m member) bool {
	raw := m.Type == reflect.TypeFor[jsontext.Value]() || m.Type == reflect.TypeFor[stdjson.RawMessage]()
	return raw && slices.Equal(m.options, []string{"omitzero"})
}
