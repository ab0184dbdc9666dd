package snapshots

import (
	"fmt"
	"hash/crc64"
	"io/fs"
	"slices"
	"strings"
	"unicode"
)

const (
	formatVersion = 1
	maxName       = 255
)

// Info identifies a snapshot.
type Info struct {
	// Index and Term are those of the last log entry that it covers.
	Index, Term uint64
	// Size is the number of bytes in all its files, and Linked in those that were not copied.
	Size, Linked int64
}

// File describes one of an operation's files.
type File struct {
	Name string
	Meta map[string]string
	Size int64
}

// manifest says what a snapshot holds.
type manifest struct {
	Version    uint64   `json:"version"`
	Index      uint64   `json:"index"`
	Term       uint64   `json:"term"`
	Operations []string `json:"operations"`
	Files      []*entry `json:"files"`
}

type entry struct {
	Operation string            `json:"operation"`
	Name      string            `json:"name"`
	Meta      map[string]string `json:"meta,omitempty"`
	digest
	// Linked says that the file lies beside the archive.
	Linked bool `json:"linked,omitzero"`
}

func (e *entry) path() string { return e.Operation + "/" + e.Name }

// digest sums up the bytes of a file.
type digest struct {
	Size  int64  `json:"size"`
	CRC64 uint64 `json:"crc64,string"`
}

func (d *digest) add(p []byte) {
	d.Size += int64(len(p))
	d.CRC64 = crc64.Update(d.CRC64, crc64.MakeTable(crc64.ECMA), p)
}

func (d *digest) Write(p []byte) (int, error) {
	d.add(p)
	return len(p), nil
}

func (m *manifest) info() Info {
	info := Info{Index: m.Index, Term: m.Term}
	for _, e := range m.Files {
		if info.Size += e.Size; e.Linked {
			info.Linked += e.Size
		}
	}
	return info
}

// check holds a manifest that was read to the rules that a Writer keeps.
func (m *manifest) check() error {
	if err := checkOperations(m.Operations); err != nil {
		return err
	}
	paths := pathSet{}
	for _, e := range m.Files {
		if e == nil || !slices.Contains(m.Operations, e.Operation) {
			return fmt.Errorf("%s lists a file of no operation", manifestName)
		}
		if err := paths.add(e); err != nil {
			return err
		}
	}
	return nil
}

func checkOperations(names []string) error {
	for i, name := range names {
		if !isLocal(name) || strings.Contains(name, "/") {
			return fmt.Errorf("snapshot operation name %.80q must be a plain file name of 1 to %d bytes", name, maxName)
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("two snapshot operations are named %q", name)
		}
	}
	return nil
}

// pathSet admits each well-named file once.
type pathSet map[string]bool

func (s pathSet) add(e *entry) error {
	if !isLocal(e.Name) {
		return fmt.Errorf(`file name %.80q must be a clean relative path of 1 to %d bytes, without ".."`, e.Name, maxName)
	}
	if s[e.path()] {
		return fmt.Errorf("two files are named %q", e.path())
	}
	s[e.path()] = true
	return nil
}

// isLocal reports whether name stays inside any directory that it is joined to.
// The store never does that, but loaders and unzip do.
func isLocal(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxName &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}
