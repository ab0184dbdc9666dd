package processors

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// checkNesting keeps a payload far from the JSON library's own limit. One just
// under that could be stored, and then fit in no snapshot or answer that wraps it.
func checkNesting(data []byte) error {
	if len(data) <= MaxNesting || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= MaxNesting {
		return nil
	}
	for tokens := jsontext.NewDecoder(bytes.NewBuffer(withoutBOM(data))); tokens.StackDepth() <= MaxNesting; {
		if _, err := tokens.ReadToken(); err != nil {
			return nil //nolint:nilerr // It is the end, or a fault that decoding explains better.
		}
	}
	return TooLarge.Errorf("the payload has arrays and objects nested more than %d deep", MaxNesting)
}
