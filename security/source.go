package security

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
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
	contents [][]byte // of value, unless the last reload failed
	existed  bool
	failure  string // of the last reload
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
	news, s.failure, s.contents = err.Error() != s.failure, err.Error(), nil
	return news, err
}

func (s *source[T]) read() (changed bool, err error) {
	contents := make([][]byte, len(s.names))
	for i, name := range s.names {
		contents[i], err = readText(filepath.Join(s.dir, name))
		// Nobody need ever have been revoked, but a list that vanishes pardons no one.
		if err != nil && (name != RevokedFile || s.existed || !errors.Is(err, fs.ErrNotExist)) {
			return false, err
		}
		s.existed = err == nil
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

// parseRevoked lets no bad line hold up the names on the others.
func (c *Credentials) parseRevoked(contents ...[]byte) (_ map[string]bool, err error) {
	revoked := map[string]bool{}
	for number, line := range lineEnd.Split(string(contents[0]), -1) {
		name, _, _ := strings.Cut(line, "#")
		switch name = strings.TrimSpace(name); {
		case name == "":
		case processors.CheckName("holder", name) == nil:
			revoked[name] = true
		case err == nil: // It may be a token, so it is not quoted.
			err = fmt.Errorf("line %d is not the name of one node or holder, in ASCII or UTF-8", number+1)
		}
	}
	if before := c.revoked.value.Load(); err != nil && before != nil {
		maps.Copy(revoked, *before)
		c.revoked.value.Store(&revoked)
	}
	return revoked, err
}

var lineEnd = regexp.MustCompile(`\r\n?|\n`)
