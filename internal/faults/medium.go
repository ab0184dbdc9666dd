package faults

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// medium knows which of the names under root are durable. It promises the least
// that a file system may: a name is durable once its own directory is synced,
// and until then each change to it survives, or not, whatever the others do.
//
// Whatever is done to the files behind its back counts as durable at once.
type medium struct {
	root string
	// attic has a link to each file, so that one which was removed can return.
	attic  string
	linked int
	top    *inode // nil until first needed
}

// nameChange removes one name and adds another, atomically. Either may be empty.
type nameChange struct {
	removed, added string
	inode          *inode
	number         int // among its directory's changes
}

func (c nameChange) apply(names map[string]*inode) {
	delete(names, c.removed)
	if c.added != "" {
		names[c.added] = c.inode
	}
}

func (n *inode) changeName(c nameChange) {
	if n != nil {
		n.changes++
		c.number = n.changes
		c.apply(n.names)
		n.unsyncedNames = append(n.unsyncedNames, c)
	}
}

// track returns a new inode for what is at path, or nil if nothing is.
func (m *medium) track(path string) *inode {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	if info.IsDir() {
		return &inode{names: map[string]*inode{}, durableNames: map[string]*inode{}}
	}
	m.linked++
	n := &inode{link: filepath.Join(m.attic, strconv.Itoa(m.linked)), identity: info}
	if os.Link(path, n.link) != nil {
		return nil
	}
	runtime.AddCleanup(n, func(link string) { _ = os.Remove(link) }, n.link)
	return n
}

// find returns the inode at path, or nil if there is none on this medium.
func (m *medium) find(path string) *inode {
	if path == m.root {
		if m.top == nil {
			m.top = m.track(path)
		}
		return m.top
	}
	if !strings.HasPrefix(path, m.root+string(filepath.Separator)) {
		return nil
	}
	dir, name := m.find(filepath.Dir(path)), filepath.Base(path)
	if !dir.isDir() {
		return nil
	}
	if !dir.names[name].is(path) {
		behindOurBack := nameChange{removed: name}
		if behindOurBack.inode = m.track(path); behindOurBack.inode != nil {
			behindOurBack.added = name
		}
		behindOurBack.apply(dir.names)
		behindOurBack.apply(dir.durableNames)
		dir.unsyncedNames = slices.DeleteFunc(dir.unsyncedNames, func(c nameChange) bool { return c.added == name || c.removed == name })
	}
	return dir.names[name]
}

// survey finds all that is under path.
func (m *medium) survey(path string) {
	dir := m.find(path)
	if !dir.isDir() {
		return
	}
	names := slices.Collect(maps.Keys(dir.names))
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if dir.names[entry.Name()] == nil {
			names = append(names, entry.Name())
		}
	}
	for _, name := range names {
		m.survey(filepath.Join(path, name))
	}
}

func (m *medium) name(path string, n *inode) {
	m.find(filepath.Dir(path)).changeName(nameChange{added: filepath.Base(path), inode: n})
}

// unname removes a directory's names before its own, as os.RemoveAll does.
func (m *medium) unname(path string) {
	if n := m.find(path); n != nil {
		for name := range n.names {
			m.unname(filepath.Join(path, name))
		}
		m.find(filepath.Dir(path)).changeName(nameChange{removed: filepath.Base(path)})
	}
}

func (m *medium) rename(from, to string, n *inode) {
	leaving := nameChange{removed: filepath.Base(from)}
	if filepath.Dir(from) == filepath.Dir(to) {
		leaving.added, leaving.inode = filepath.Base(to), n
	} else if n != nil {
		m.name(to, n)
	}
	m.find(filepath.Dir(from)).changeName(leaving)
}

// losePower builds the files under root anew, from what survives.
func (m *medium) losePower(survives func() bool) error {
	m.survey(m.root)
	top := m.top
	m.top = nil
	return errors.Join(os.RemoveAll(m.root), rebuild(m.root, top, survives))
}

func rebuild(path string, n *inode, survives func() bool) error {
	if !n.isDir() {
		return errors.Join(n.losePower(survives), os.Link(n.link, path))
	}
	for _, change := range n.unsyncedNames {
		if survives() {
			change.apply(n.durableNames)
		}
	}
	n.unsyncedNames = nil
	err := os.Mkdir(path, 0o700)
	for _, name := range slices.Sorted(maps.Keys(n.durableNames)) {
		err = errors.Join(err, rebuild(filepath.Join(path, name), n.durableNames[name], survives))
	}
	return err
}
