package kv

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PutRequest is the payload of [Put].
type PutRequest struct {
	Key   string         `json:"key"`
	Value jsontext.Value `json:"value,omitzero"`
}

// Validate requires a key and a value.
func (r PutRequest) Validate() error { return cmp.Or(checkKey(r.Key), checkValue(r.Value)) }

// PutResult is the result of [Put] and of [CAS].
type PutResult struct {
	Version uint64 `json:"version"`
}

// DeleteRequest is the payload of [Delete].
type DeleteRequest struct {
	Key string `json:"key"`
}

// Validate requires a key.
func (r DeleteRequest) Validate() error { return checkKey(r.Key) }

// DeleteResult is the result of [Delete].
type DeleteResult struct {
	// Found says whether there was such a key.
	Found bool `json:"found"`
}

// CASRequest is the payload of [CAS].
type CASRequest struct {
	Key string `json:"key"`
	// Version is the key's expected version, or 0 if the key must not exist.
	Version uint64         `json:"version"`
	Value   jsontext.Value `json:"value,omitzero"`
}

// Validate requires a key and a value.
func (r CASRequest) Validate() error { return cmp.Or(checkKey(r.Key), checkValue(r.Value)) }

// AddRequest is the payload of [Add].
type AddRequest struct {
	Key   string `json:"key"`
	Delta int64  `json:"delta"`
}

// addJSON tells a missing delta from 0.
type addJSON struct {
	Key   string `json:"key"`
	Delta *int64 `json:"delta"`
}

// MarshalJSONTo always writes the delta.
func (r AddRequest) MarshalJSONTo(enc *jsontext.Encoder) error {
	return json.MarshalEncode(enc, &addJSON{r.Key, &r.Delta})
}

// UnmarshalJSONFrom requires a delta.
func (r *AddRequest) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var fields addJSON
	if err := json.UnmarshalDecode(dec, &fields); err != nil {
		return err
	}
	if fields.Delta == nil {
		return errors.New(`field "delta" is required, and must be an integer`)
	}
	*r = AddRequest{fields.Key, *fields.Delta}
	return nil
}

// Validate requires a key.
func (r AddRequest) Validate() error { return checkKey(r.Key) }

// AddResult is the result of [Add].
type AddResult struct {
	// Value is the sum.
	Value int64 `json:"value"`
}

// GetRequest is the payload of [Get].
type GetRequest struct {
	Key string `json:"key"`
}

// Validate requires a key.
func (r GetRequest) Validate() error { return checkKey(r.Key) }

// GetResult is the result of [Get]. It is zero if the key is missing.
type GetResult struct {
	Found   bool           `json:"found"`
	Value   jsontext.Value `json:"value,omitzero"`
	Version uint64         `json:"version"`
}

// ListRequest is the payload of [List]. Every field is optional.
type ListRequest struct {
	Prefix string `json:"prefix"`
	// After skips the keys up to and including this one.
	After string `json:"after,omitzero"`
	// Limit is the most items to return; 0 means as many as fit in an answer.
	Limit int `json:"limit,omitzero"`
}

// Validate refuses a negative limit.
func (r ListRequest) Validate() error {
	if r.Limit < 0 {
		return errors.New(`field "limit" must not be negative`)
	}
	return nil
}

// ListResult is the result of [List].
type ListResult struct {
	Items []Item `json:"items"`
	// More says that the page was cut: ask again, after its last key.
	More bool `json:"more"`
}

// Item is a key with its value.
type Item struct {
	Key     string         `json:"key"`
	Value   jsontext.Value `json:"value"`
	Version uint64         `json:"version"`
}

func checkKey(key string) error {
	if key == "" {
		return errors.New(`field "key" is required, and must not be empty`)
	}
	return nil
}

func checkValue(value jsontext.Value) error {
	if len(value) == 0 {
		return errors.New(`field "value" is required`)
	}
	return nil
}
