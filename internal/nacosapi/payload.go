package nacosapi

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// payload is the one message of the gRPC protocol: the name of a type, and its JSON.
//
//	message Payload  { Metadata metadata = 2; google.protobuf.Any body = 3; }
//	message Metadata { string type = 3; /* and headers, which change no meaning */ }
type payload struct {
	kind string
	body []byte
}

const (
	metadataField protowire.Number = 2
	bodyField     protowire.Number = 3
	typeField     protowire.Number = 3 // of Metadata
	valueField    protowire.Number = 2 // of Any
)

func (p payload) encode() []byte {
	data := appendField(nil, metadataField, appendField(nil, typeField, []byte(p.kind)))
	return appendField(data, bodyField, appendField(nil, valueField, p.body))
}

func appendField(data []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), value)
}

func decodePayload(data []byte) (payload, error) {
	kind, err := field(data, metadataField, typeField)
	if err != nil {
		return payload{}, err
	}
	body, err := field(data, bodyField, valueField)
	return payload{string(kind), append([]byte(nil), body...)}, err
}

// field follows a path of numbers through nested messages. An absent field is empty.
func field(message []byte, path ...protowire.Number) ([]byte, error) {
	for _, wanted := range path {
		rest := message
		for message = nil; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return nil, protowire.ParseError(size)
			}
			if number == wanted && kind == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(rest)
				message, _ = protowire.ConsumeBytes(rest[tagSize:])
			}
			rest = rest[size:]
		}
	}
	return message, nil
}

// payloadCodec lets gRPC carry a *payload. The methods' signatures are gRPC's.
type payloadCodec struct{}

func (payloadCodec) Name() string { return "proto" }

func (payloadCodec) Marshal(message any) ([]byte, error) { return message.(*payload).encode(), nil }

func (payloadCodec) Unmarshal(data []byte, message any) (err error) {
	*message.(*payload), err = decodePayload(data)
	return err
}
