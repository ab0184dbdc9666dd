package groups

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/troupe/troupe/internal/host"
)

// boltStore keeps small values. Its file lock is the data directory's.
type boltStore struct {
	*raftboltdb.BoltStore
	*boltWriter
}

// boltWriter keeps bolt from building on a commit whose fsync has failed. Bolt
// would reuse the pages that this commit frees, while the disk still needs them.
type boltWriter struct {
	fs   host.FS
	path string

	mu       sync.Mutex
	doubtful bool // the last commit may be in the page cache only
	closed   bool
}

// Close waits for a write under way, and refuses later ones. Bolt does that for
// its own, but a rewrite would reach a file that another node may have by then.
func (b boltStore) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return b.BoltStore.Close()
}

func (w *boltWriter) commit(transaction func() error) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return bolterrors.ErrDatabaseNotOpen
	}
	if w.doubtful {
		err = w.rewrite()
	}
	if err == nil {
		err = w.fs.Transact(func() error { return survive(transaction) })
	}
	w.doubtful = err != nil
	return err
}

// rewrite makes the meta pages durable. A second fsync alone would skip them.
func (w *boltWriter) rewrite() error {
	const largestPage = 64 << 10
	file, err := w.fs.OpenFile(w.path, os.O_RDWR)
	if err != nil {
		return err
	}
	metas := make([]byte, 2*largestPage)
	n, err := file.ReadAt(metas, 0)
	if err == nil || errors.Is(err, io.EOF) {
		_, err = file.WriteAt(metas[:n], 0)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// lockPatience ends a wait for the file lock that would otherwise last for ever.
const lockPatience = 200 * time.Millisecond

func openBolt(fsys host.FS, dir string) (b boltStore, err error) {
	if err := host.MakeDir(fsys, dir); err != nil {
		return b, fmt.Errorf("cannot create it: %w", err)
	}
	path := filepath.Join(dir, boltFile)
	b.boltWriter = &boltWriter{fs: fsys, path: path}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(fsys, path); err != nil {
			return b, fmt.Errorf("cannot create %s: %w", boltFile, err)
		}
	}
	if err := fsys.SyncDir(dir); err != nil {
		return b, err
	}
	if err = b.vet(); err == nil {
		b.BoltStore, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: lockPatience}})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return b, errors.New("it is locked: another node is using it")
	}
	if err != nil {
		return b, fmt.Errorf("cannot open %s: %w", boltFile, err)
	}
	return b, nil
}

// vet checks the file while a reader's lock keeps writers out; to open it for
// reading, bolt looks at the meta pages alone. The last process may have left a
// commit in doubt, and raft-boltdb commits as it opens.
func (w *boltWriter) vet() error {
	reader, openErr := bbolt.Open(w.path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockPatience})
	if openErr == nil {
		defer reader.Close()
	} else if errors.Is(openErr, bolterrors.ErrTimeout) {
		return openErr
	}
	file, err := os.ReadFile(w.path)
	if err == nil {
		err = cmp.Or(checkBolt(file), openErr)
	}
	if err != nil {
		return err
	}
	return w.rewrite()
}

// createBolt makes the file under another name, because one that a crash or a
// full disk has cut short can never be opened.
func createBolt(fsys host.FS, path string) error {
	draft := path + "." + rand.Text()
	err := fsys.Transact(func() error {
		store, err := raftboltdb.New(raftboltdb.Options{Path: draft, NoSync: true})
		if err != nil {
			return err
		}
		for _, key := range boltKeys {
			err = errors.Join(err, store.Set([]byte(key), sealValue(key, nil)))
		}
		return errors.Join(err, store.Sync(), store.Close())
	})
	if err == nil {
		err = fsys.Link(draft, path) // A rename could replace a rival's file, and with it the lock.
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return errors.Join(err, fsys.RemoveAll(draft))
}

func boltDamage(format string, args ...any) error {
	return fmt.Errorf("the file is damaged: "+format, args...)
}

// survive turns the panics and memory faults that a damaged page causes into an error.
func survive(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = boltDamage("%v", cause)
		}
	}()
	return access()
}

// A value is a CRC-32 of its key and its JSON, and then that JSON, which is empty
// until the first store. Bolt itself has no checksums on its data.
func sealValue(key string, text []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, checksum(key, text)), text...)
}

func checksum(key string, text []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, text)
}

func unsealValue(key string, data []byte) (text []byte, err error) {
	if len(data) < crc32.Size || binary.BigEndian.Uint32(data) != checksum(key, data[crc32.Size:]) {
		return nil, boltDamage("%.80q is missing, or its checksum does not match", key)
	}
	return data[crc32.Size:], nil
}

func loadValue[T any](b boltStore, key string) (value T, found bool, err error) {
	var data []byte
	err = survive(func() (err error) { data, err = b.Get([]byte(key)); return err })
	if err == nil || errors.Is(err, raftboltdb.ErrKeyNotFound) {
		data, err = unsealValue(key, data)
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &value, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return value, false, fmt.Errorf("read %s from %s: %w", key, boltFile, err)
	}
	return value, len(data) > 0, nil
}

func storeValue[T any](b boltStore, key string, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = b.commit(func() error { return b.Set([]byte(key), sealValue(key, text)) })
	}
	if err != nil {
		return fmt.Errorf("write %s to %s: %w", key, boltFile, err)
	}
	return nil
}
