package security

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/troupe/troupe/processors"
)

// source is the last good value of some files.
type source[T any] struct {
	dir   string
	names []string
	parse func(contents ...[]byte) (T, error)

	value    atomic.Pointer[T]
	contents [][]byte // of value
	failure  string   // of the last reload
}

type reloader interface {
	fmt.Stringer
	// reload is not for concurrent use. news is false if the last one had the same outcome.
	reload() (news bool, err error)
}

func (s *source[T]) init(dir string, parse func(...[]byte) (T, error), names ...string) {
	s.dir, s.parse, s.names = dir, parse, names
}

func (s *source[T]) get() T { return *s.value.Load() }

func (s *source[T]) String() string { return strings.Join(s.names, " and ") }

func (s *source[T]) reload() (news bool, err error) {
	if news, err = s.read(); err == nil {
		s.failure = ""
		return news, nil
	}
	news, s.failure = err.Error() != s.failure, err.Error()
	return news, err
}

func (s *source[T]) read() (changed bool, err error) {
	contents := make([][]byte, len(s.names))
	for i, name := range s.names {
		contents[i], err = readText(filepath.Join(s.dir, name))
		if err != nil && (name != RevokedFile || !errors.Is(err, fs.ErrNotExist)) {
			return false, err
		}
	}
	if slices.EqualFunc(contents, s.contents, bytes.Equal) {
		return false, nil
	}
	value, err := s.parse(contents...)
	if err != nil {
		return false, fmt.Errorf("%s: %w", s, err)
	}
	s.value.Store(&value)
	s.contents = contents
	return true, nil
}

// readText drops byte order marks, which files that were joined may have anywhere.
func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), err
}

// parsePEM refuses a block that is malformed or cut short, which pem.Decode would pass over.
func parsePEM[T any](text []byte, parse func(der []byte) (T, error)) (values []T, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		value, err := parse(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d, a %s, is not what belongs there: %w", len(values)+1, block.Type, err)
		}
		values = append(values, value)
	}
	switch begun := bytes.Count(text, []byte("-----BEGIN")); {
	case begun == 0:
		return nil, errors.New("it has no PEM block in ASCII or UTF-8")
	case begun != len(values):
		return nil, errors.New("a PEM block is malformed or cut short")
	}
	return values, nil
}

func parseRevoked(contents ...[]byte) (map[string]bool, error) {
	revoked := map[string]bool{}
	lines := strings.FieldsFunc(string(contents[0]), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines {
		name, _, _ := strings.Cut(line, "#")
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if processors.CheckName("holder", name) != nil { // It may be a token, so it is not quoted.
			return nil, fmt.Errorf("entry %d is not the name of a node or of a token's holder, alone on its line, in ASCII or UTF-8", len(revoked)+1)
		}
		revoked[name] = true
	}
	return revoked, nil
}
