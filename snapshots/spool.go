package snapshots

import (
	"errors"
	"sync"
)

var errSpoolEnded = errors.New("the snapshot was already committed or aborted")

// Spool takes the bytes of [Snapshot.WriteTo] onto disk. It must end with
// Commit or Abort.
type Spool struct {
	mu    sync.Mutex
	draft *draft // nil once the spool has ended
}

// Receive starts to take a snapshot from elsewhere.
func (s *Store) Receive() (*Spool, error) {
	d, err := s.newDraft()
	if err != nil {
		return nil, err
	}
	return &Spool{draft: d}, nil
}

// Write appends to the archive.
func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draft == nil {
		return 0, errSpoolEnded
	}
	return s.draft.archive.Write(p)
}

// Commit verifies the whole archive, and then makes it the store's latest
// snapshot, durably. One that is no newer than the latest is dropped, which is
// not an error. The Info is the archive's in either case.
func (s *Spool) Commit() (Info, error) {
	d := s.end()
	if d == nil {
		return Info{}, errSpoolEnded
	}
	defer d.discard()
	if err := d.sync(); err != nil {
		return Info{}, err
	}
	// A file that claims to be linked is missing here, and so is refused.
	snapshot, err := openSnapshot(d.store.fs, d.dir)
	if err != nil {
		return Info{}, err
	}
	defer snapshot.Close()
	if err := verify(snapshot.files); err != nil {
		return Info{}, err
	}
	return d.store.commit(d, snapshot.Info())
}

// Abort drops what was written. After Commit it does nothing.
func (s *Spool) Abort() {
	if d := s.end(); d != nil {
		d.discard()
	}
}

func (s *Spool) end() *draft {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.draft
	s.draft = nil
	return d
}
