package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func printJSON[T any](out io.Writer, value T) error {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return printResult(out, data)
}

// printResult prints a call's result on one line.
func printResult(out io.Writer, result jsontext.Value) error {
	_ = result.Compact() // What is not JSON stays as it is.
	_, err := fmt.Fprintln(out, printable(string(result)))
	return err
}

// oneLine makes an error printable. One that joins several has a line for each.
func oneLine(message string) string { return printable(strings.ReplaceAll(message, "\n", "; ")) }

// printable escapes what a terminal would obey and not show. The escapes are
// JSON's, so compact JSON keeps its meaning.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case r == '\n':
			out.WriteString(`\n`)
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}
