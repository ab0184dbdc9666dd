package config

import (
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxContent is the most bytes in a config. In base64 they leave 64 KiB of a
	// payload, which is enough for all other fields at their limits.
	MaxContent = 720 << 10

	maxEncodedContent = MaxContent / 3 * 4
)

// Content is any bytes. In JSON it is a string, or {"base64": "..."}. The second
// form is written only for bytes that are not UTF-8, and for text that its
// escapes would make too long for a payload.
type Content string

type binaryContent struct {
	Base64 []byte `json:"base64"`
}

// MD5 is the content's checksum, in lower-case hexadecimal.
func (c Content) MD5() string {
	sum := md5.Sum([]byte(c))
	return hex.EncodeToString(sum[:])
}

// MarshalJSONTo writes a string where it can.
func (c Content) MarshalJSONTo(enc *jsontext.Encoder) error {
	if quoted, err := jsontext.AppendQuote(nil, c); err == nil && len(quoted) <= maxEncodedContent {
		return enc.WriteValue(quoted)
	}
	return json.MarshalEncode(enc, binaryContent{[]byte(c)})
}

// UnmarshalJSONFrom reads either form.
func (c *Content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '"' || kind == 0 { // 0 is bad JSON, which the decoder explains.
		return json.UnmarshalDecode(dec, (*string)(c))
	} else if kind != '{' {
		return errors.New(`must be a string, or {"base64": "..."}`)
	}
	var binary binaryContent
	err := json.UnmarshalDecode(dec, &binary)
	*c = Content(binary.Base64)
	return err
}

// check refuses empty content, since a forgotten field would wipe a config, and
// the clients of Nacos take an empty config for a deleted one.
func (c Content) check() error {
	switch {
	case c == "":
		return errors.New(`field "content" is required, and must not be empty`)
	case len(c) > MaxContent:
		return fmt.Errorf(`field "content" has %d bytes; the limit is %d`, len(c), MaxContent)
	}
	return nil
}
