package nacosapi

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

const (
	// maxRequest bounds an HTTP body and a gRPC message. It leaves room for the
	// largest config with each of its bytes escaped.
	maxRequest = 8 << 20
	// maxFormBeforeToken bounds a form that is read to find the token. The Go client
	// puts that beside an instance's metadata, which escapes may make three times as long.
	maxFormBeforeToken = 4 * naming.MaxMetadata
)

// bystanders are parameters that clients add to any request: credentials, and
// words about themselves.
var bystanders = []string{tokenName, "username", "password", "signature", "ak", "data", "app", "encoding"}

// form is a request's parameters. Each is struck off as it is read, so that end
// can refuse those that no one has read. An empty parameter is an absent one.
// The first error sticks.
type form struct {
	v2     bool
	caller string // an IP address
	header http.Header
	pass   pass
	unread map[string]string
	body   []byte // unless it held parameters, or has been read
	err    error
}

// readHead reads the parameters and the token that come before the body.
func readHead(r *http.Request) *form {
	f := &form{v2: strings.HasPrefix(r.URL.Path, "/nacos/v2/"), caller: hostOf(r.RemoteAddr), header: r.Header, unread: map[string]string{}}
	f.add(r.URL.RawQuery)
	f.pass = readPass(f, httpapi.Token(r))
	return f
}

// readEncoded reads a body of parameters, which may hold the token. It does not
// use ParseForm, which ignores the body of a DELETE.
func (f *form) readEncoded(w http.ResponseWriter, r *http.Request, limit int64) {
	if f.encoded() {
		f.add(withoutFileMarks(string(f.read(w, r, limit))))
		f.pass = readPass(f, httpapi.Token(r))
	}
}

// withoutFileMarks drops the byte order mark and the last line end of a form that was
// kept in a file. Whatever ends a config's content is a part of it.
func withoutFileMarks(encoded string) string {
	encoded = strings.TrimPrefix(encoded, "\uFEFF")
	if last := encoded[strings.LastIndex(encoded, "&")+1:]; strings.HasPrefix(last, "content=") {
		return encoded
	}
	return strings.TrimRight(encoded, " \t\r\n")
}

// readDocument reads any other body, which is not worth doing for a stranger.
func (f *form) readDocument(w http.ResponseWriter, r *http.Request) {
	switch {
	case f.encoded():
	case f.has("import"):
		f.body = f.read(w, r, maxRequest+maxZip)
	default:
		f.body = f.read(w, r, maxRequest)
	}
}

func (f *form) encoded() bool {
	kind, _, _ := mime.ParseMediaType(f.header.Get("Content-Type"))
	return kind == "application/x-www-form-urlencoded"
}

func (f *form) read(w http.ResponseWriter, r *http.Request, limit int64) []byte {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		f.fail(processors.TooLarge.Errorf("the body has over %d bytes", limit))
		return nil
	} else if err != nil {
		f.fail(processors.Invalid.Errorf("read the body: %v", err))
		return nil
	}
	return body
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

func (f *form) add(encoded string) {
	values, err := url.ParseQuery(strings.ReplaceAll(encoded, ";", "%3B")) // To Nacos, a semicolon is text.
	if err != nil {
		f.fail(processors.Invalid.Errorf("the parameters are malformed: %v", err))
	}
	for name, given := range values {
		for _, value := range given {
			f.set(name, value)
		}
	}
}

func (f *form) set(name, value string) {
	if earlier, repeated := f.unread[name]; repeated && earlier != value {
		f.fail(processors.Invalid.Errorf("parameter %.80q has two values", name))
	}
	f.unread[name] = value
}

func (f *form) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *form) end() error {
	if len(f.body) > 0 { // It is why any parameters are missing.
		return processors.Invalid.Errorf("the body must be application/x-www-form-urlencoded")
	}
	f.ignore(bystanders...)
	for _, name := range slices.Sorted(maps.Keys(f.unread)) {
		if f.unread[name] != "" {
			f.fail(unsupported(fmt.Sprintf("parameter %.80q", name), "it may change the meaning of this request"))
		}
	}
	return f.err
}

func (f *form) ignore(names ...string) {
	for _, name := range names {
		delete(f.unread, name)
	}
}

func (f *form) has(name string) bool { return f.unread[name] != "" }

// text reads a parameter that may go by several names.
func (f *form) text(names ...string) (value string) {
	for _, name := range names {
		if f.has(name) {
			if value != "" && value != f.unread[name] {
				f.fail(processors.Invalid.Errorf("the parameters %v are one, and differ", names))
			}
			value = f.unread[name]
		}
	}
	f.ignore(names...)
	return value
}

func (f *form) require(names ...string) {
	for _, name := range names {
		if !f.has(name) {
			f.fail(processors.Invalid.Errorf("parameter %q is missing", name))
		}
	}
}

func (f *form) required(name string) string {
	f.require(name)
	return f.text(name)
}

// document takes a body that is not a form.
func (f *form) document() (body []byte) {
	body, f.body = f.body, nil
	return body
}

// optional is nil if the parameter is absent.
func optional[T any](f *form, parse func(string) (T, error), names ...string) *T {
	text := f.text(names...)
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		f.fail(processors.Invalid.Errorf("parameter %q is %.80q: %v", names[0], text, err))
	}
	return &value
}

func or[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func (f *form) flag(name string, fallback bool) bool {
	return or(optional(f, parseFlag, name), fallback)
}

func (f *form) count(name string) int {
	return or(optional(f, parseCount, name), 0)
}

func parseFlag(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return value, nil
}

func parseCount(text string) (int, error) {
	value, err := strconv.Atoi(text)
	if err != nil || value < 0 {
		return 0, errors.New("it must be a whole number, 0 or more")
	}
	return value, nil
}

func parseNumber(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, errors.New("it must be a number")
	}
	return value, nil
}

func parseJSON[T any](text string) (value T, err error) {
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}

// parseMetadata takes a JSON object, or the older k1=v1,k2=v2.
func parseMetadata(text string) (map[string]string, error) {
	if text == "null" || strings.HasPrefix(strings.TrimSpace(text), "{") {
		return parseJSON[map[string]string](text)
	}
	metadata := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, errors.New("it must be a JSON object of strings, or k1=v1,k2=v2")
		}
		metadata[key] = value
	}
	return metadata, nil
}
