package wal

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/troupe/troupe/internal/wire"
)

const (
	manifestMagic = "TROUPEWM"
	manifestName  = "manifest"
)

// manifest says which segments make up the log, and what the log was after one
// durable change. Since its bounds stand for all the drops up to that change,
// any segment without live entries can go, whatever drops it recorded.
type manifest struct {
	checkpoint  uint64 // the number of that change
	lastSegment uint64
	segments    []segmentInfo // hold the live entries, and every change above checkpoint
	groups      []groupInfo   // those that are not empty
}

type groupInfo struct {
	name         string
	first, count uint64
}

func (m manifest) encode() []byte {
	var w wire.Writer
	w.Uint(m.checkpoint)
	w.Uint(m.lastSegment)
	w.Count(len(m.segments))
	for _, s := range m.segments {
		w.Uint(s.id)
		w.Uint(uint64(s.salt))
		w.Int(s.capacity)
		w.Int(s.end)
		w.Bool(s.finished)
	}
	w.Count(len(m.groups))
	for _, g := range m.groups {
		w.Text(g.name)
		w.Uint(g.first)
		w.Uint(g.count)
	}
	return w
}

func decodeManifest(body []byte) (m manifest, ok bool) {
	r := wire.Read(body)
	m.checkpoint, m.lastSegment = r.Uint(), r.Uint()
	for range r.Count() {
		s := segmentInfo{id: r.Uint(), salt: salt(r.Uint()), capacity: r.Int(), end: r.Int(), finished: r.Bool()}
		if s.id > m.lastSegment || s.end < segmentHeaderSize {
			return manifest{}, false
		}
		m.segments = append(m.segments, s)
	}
	for range r.Count() {
		g := groupInfo{name: r.Text(), first: r.Uint(), count: r.Uint()}
		if g.first == 0 || g.count == 0 || g.count-1 > math.MaxUint64-g.first {
			return manifest{}, false
		}
		m.groups = append(m.groups, g)
	}
	return m, r.End() == nil
}

func (d directory) manifestPath() string { return filepath.Join(d.path, manifestName) }

// writeManifest replaces the manifest, atomically and durably.
func (d directory) writeManifest(m manifest) error {
	next := d.manifestPath() + ".next"
	file, err := d.fs.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if err := errors.Join(writeDurably(file, wrap(manifestMagic, m.encode()), 0), file.Close()); err != nil {
		return err
	}
	if err := d.fs.Rename(next, d.manifestPath()); err != nil {
		return err
	}
	return d.fs.SyncDir(d.path)
}

// readManifest returns an empty manifest for a new WAL.
func (d directory) readManifest() (manifest, error) {
	path := d.manifestPath()
	file, size, err := d.open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		// The first manifest is durable before the first segment is made.
		ids, err := d.segmentIDs()
		if len(ids) > 0 {
			err = damage(path, 0, "the file is missing")
		}
		return manifest{}, err
	}
	if err != nil {
		return manifest{}, err
	}
	defer file.Close()
	data := make([]byte, size)
	if n, err := file.ReadAt(data, 0); n < len(data) {
		return manifest{}, err
	}
	body, err := unwrap(path, manifestMagic, data)
	if err != nil {
		return manifest{}, err
	}
	m, ok := decodeManifest(body)
	if !ok {
		return manifest{}, damage(path, 0, "malformed contents")
	}
	return m, nil
}
