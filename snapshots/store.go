package snapshots

import (
	"archive/zip"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/troupe/troupe/internal/host"
)

const (
	archiveName = "snapshot.zip"
	draftPrefix = "draft-"
)

// A snapshot's directory is named by its index, padded so that names sort.
var committedName = regexp.MustCompile(`^[0-9]{20}$`)

func nameOf(index uint64) string { return fmt.Sprintf("%020d", index) }

// Store keeps the newest snapshot of one group. It is safe for concurrent use.
type Store struct {
	fs    host.FS
	dir   string
	fence fence

	mu     sync.Mutex
	latest string // durable before it is set here; empty if there is none
}

// OpenStore opens or creates the store in dir. It removes what a crash left
// half-written, and superseded snapshots.
func OpenStore(fsys host.FS, dir string) (*Store, error) {
	s := &Store{fs: fsys, dir: dir}
	if err := s.tidy(); err != nil {
		return nil, fmt.Errorf("open the snapshot store: %w", err)
	}
	return s, nil
}

func (s *Store) tidy() error {
	if err := host.MakeDir(s.fs, s.dir); err != nil {
		return err
	}
	// After a crash the newest name may be in the page cache only.
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	entries, err := s.fs.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if committedName.MatchString(e.Name()) {
			s.latest = max(s.latest, e.Name())
		} else if strings.HasPrefix(e.Name(), draftPrefix) {
			if err := s.remove(filepath.Join(s.dir, e.Name())); err != nil {
				return err
			}
		}
	}
	return s.prune(s.latest)
}

// Save writes captured state as the snapshot at index, which is durable when
// Save returns. If one operation fails, nothing is kept. Nor is a snapshot that
// is no newer than the latest, which is not an error.
func (s *Store) Save(index, term uint64, c Captured) (Info, error) {
	d, err := s.newDraft()
	if err != nil {
		return Info{}, err
	}
	defer d.discard()

	b := &builder{
		draft:    d,
		archive:  zip.NewWriter(d.archive),
		manifest: manifest{Version: formatVersion, Index: index, Term: term, Operations: c.names},
		paths:    pathSet{},
	}
	if err := b.save(c); err != nil {
		return Info{}, err
	}
	if err := finishArchive(b.archive, &b.manifest); err != nil {
		return Info{}, err
	}
	if err := d.sync(); err != nil {
		return Info{}, err
	}
	return s.commit(d, b.manifest.info())
}

// commit makes a synced draft the latest snapshot, if it is newer.
func (s *Store) commit(d *draft, info Info) (Info, error) {
	name := nameOf(info.Index)
	if err := s.publish(d, name); err != nil {
		return Info{}, err
	}
	_ = s.prune(name) // The snapshot stands, and the next commit tries again.
	return info, nil
}

func (s *Store) publish(d *draft, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name <= s.latest {
		return nil
	}
	dir := filepath.Join(s.dir, name)
	if err := s.rename(d.dir, dir); err != nil {
		return err
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		// Removing it in place could leave half a snapshot as the newest.
		d.recalled = s.rename(dir, d.dir) == nil
		return err
	}
	s.latest = name
	return nil
}

// prune removes the snapshots that are older than the one named.
func (s *Store) prune(name string) error {
	entries, err := s.fs.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if committedName.MatchString(e.Name()) && e.Name() < name {
			if err := s.remove(filepath.Join(s.dir, e.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) rename(from, to string) error {
	return s.fence.pass(func() error { return s.fs.Rename(from, to) })
}

func (s *Store) remove(path string) error {
	return s.fence.pass(func() error { return s.fs.RemoveAll(path) })
}

// Latest opens the snapshot with the highest index, or returns nil if there is
// none. It checks the manifest, and that each file is there at its full size;
// Load and WriteTo check the contents. The caller closes the result.
func (s *Store) Latest() (snapshot *Snapshot, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.fence.pass(func() (err error) {
		if s.latest != "" {
			snapshot, err = openSnapshot(s.fs, filepath.Join(s.dir, s.latest))
		}
		return err
	})
	if snapshot != nil && nameOf(snapshot.manifest.Index) != s.latest {
		_ = snapshot.Close()
		return nil, blame(snapshot.path, fmt.Errorf("it holds index %d", snapshot.manifest.Index))
	}
	return snapshot, err
}

// Close fences the store: once it returns, no Save or Spool that is still
// running changes the directory, so another Store may take it over. Close does
// not wait for them. Open snapshots stay readable.
func (s *Store) Close() error {
	s.fence.close()
	return nil
}
