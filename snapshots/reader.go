package snapshots

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// Reader gives an operation's Load the files that its Save wrote. It is valid
// until Load returns.
type Reader struct {
	files []source

	mu     sync.Mutex
	opened []*checkedReader
	err    error
}

// Files lists the files in the order in which they were added.
func (r *Reader) Files() []File {
	files := make([]File, len(r.files))
	for i, f := range r.files {
		files[i] = File{Name: f.Name, Meta: maps.Clone(f.Meta), Size: f.Size}
	}
	return files
}

// Open opens a file, unbuffered. If there is none by that name, the error
// wraps fs.ErrNotExist.
func (r *Reader) Open(name string) (io.ReadCloser, error) {
	i := slices.IndexFunc(r.files, func(f source) bool { return f.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("open %q in the snapshot: %w", name, fs.ErrNotExist)
	}
	file, err := r.files[i].open()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.err = err
		return nil, err
	}
	r.opened = append(r.opened, file)
	return io.NopCloser(file), nil
}

// run checks the files twice: first, so that load is spared parsing garbage,
// and again as load read them, since it may stop early or ignore an error.
func (r *Reader) run(load func(*Reader) error) error {
	if err := verify(r.files); err != nil {
		return err
	}
	loadErr := load(r)
	for _, file := range r.opened {
		if err := file.finish(); err != nil {
			return err
		}
	}
	return cmp.Or(r.err, loadErr)
}
