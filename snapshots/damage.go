package snapshots

import (
	"errors"
	"fmt"
	"io"
)

// ErrDamaged is in the chain of every error that reports a snapshot whose
// bytes are wrong or missing. A disk that fails to answer is not damage.
var ErrDamaged = errors.New("damaged snapshot")

// blame names the file in which reading failed, and calls the failure damage
// unless the disk reported it.
func blame(file string, err error) error {
	if _, ok := errors.AsType[diskError](err); ok {
		return fmt.Errorf("read %s: %w", file, err)
	}
	// Not %w: a loader must not take an io.EOF in err for the end of its file.
	return fmt.Errorf("%w: %s: %s", ErrDamaged, file, err.Error())
}

type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

// diskReader marks its errors, so that blame knows them after package zip has
// passed them on.
type diskReader struct{ file io.ReaderAt }

func (r diskReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = diskError{err}
	}
	return n, err
}

// checkedReader reads one file, and ends with io.EOF only if the file was sound.
// Its first error is its answer from then on.
type checkedReader struct {
	source io.Reader
	name   string
	want   *entry
	got    digest
	err    error
}

func (r *checkedReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.source.Read(p)
	r.got.add(p[:n])
	switch {
	case err == nil:
	case !errors.Is(err, io.EOF):
		r.err = blame(r.name, err)
	case r.got != r.want.digest:
		r.err = blame(r.name, errChecksum)
	default:
		r.err = io.EOF
	}
	return n, r.err
}

// finish reads what is left, and reports whether the whole file was sound.
func (r *checkedReader) finish() error {
	_, err := io.Copy(io.Discard, r)
	return err
}
