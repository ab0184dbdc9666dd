package nacosapi

import (
	"iter"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// payload is the one message of the gRPC protocol: the name of a type, and its JSON.
//
//	message Payload  { Metadata metadata = 2; google.protobuf.Any body = 3; }
//	message Metadata { string type = 3; map<string, string> headers = 7; }
type payload struct {
	kind string
	body []byte
	// token is the one header that means something here.
	token string
}

const (
	metadataField protowire.Number = 2
	bodyField     protowire.Number = 3
	typeField     protowire.Number = 3 // of Metadata
	headerField   protowire.Number = 7 // of Metadata
	keyField      protowire.Number = 1 // of a header
	valueField    protowire.Number = 2 // of Any, and of a header
)

func (p payload) encode() []byte {
	metadata := appendField(nil, typeField, []byte(p.kind))
	if p.token != "" {
		metadata = appendField(metadata, headerField, appendField(appendField(nil, keyField, []byte(tokenName)), valueField, []byte(p.token)))
	}
	return appendField(appendField(nil, metadataField, metadata), bodyField, appendField(nil, valueField, p.body))
}

func appendField(data []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), value)
}

func decodePayload(data []byte) (payload, error) {
	var d decoder
	metadata := d.field(data, metadataField)
	p := payload{kind: string(d.field(metadata, typeField)), body: append([]byte(nil), d.field(d.field(data, bodyField), valueField)...)}
	for header := range d.repeated(metadata, headerField) {
		if strings.EqualFold(string(d.field(header, keyField)), tokenName) {
			p.token = string(d.field(header, valueField))
		}
	}
	return p, d.err
}

// decoder reads the fields of messages. An error sticks.
type decoder struct{ err error }

// field is empty if it is absent.
func (d *decoder) field(message []byte, wanted protowire.Number) (last []byte) {
	for value := range d.repeated(message, wanted) {
		last = value
	}
	return last
}

func (d *decoder) repeated(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				d.err = protowire.ParseError(size)
				return
			}
			if number == wanted && kind == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(rest)
				if value, _ := protowire.ConsumeBytes(rest[tagSize:]); !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}

// payloadCodec lets gRPC carry a *payload. The methods' signatures are gRPC's.
type payloadCodec struct{}

func (payloadCodec) Name() string { return "proto" }

func (payloadCodec) Marshal(message any) ([]byte, error) { return message.(*payload).encode(), nil }

func (payloadCodec) Unmarshal(data []byte, message any) (err error) {
	*message.(*payload), err = decodePayload(data)
	return err
}
