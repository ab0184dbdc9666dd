package groups

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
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
	fs host.FS
}

func openBolt(fsys host.FS, dir string) (b boltStore, err error) {
	b.fs = fsys
	if err := host.MakeDir(fsys, dir); err != nil {
		return b, fmt.Errorf("cannot create it: %w", err)
	}
	path := filepath.Join(dir, boltFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(fsys, path); err != nil {
			return b, fmt.Errorf("cannot create %s: %w", boltFile, err)
		}
	}
	if err := fsys.SyncDir(dir); err != nil {
		return b, err
	}
	err = survive(func() (err error) {
		// Without a timeout, it waits for the lock for ever.
		b.BoltStore, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: 200 * time.Millisecond}})
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return b, errors.New("it is locked: another node is using it")
	}
	if err != nil {
		return b, fmt.Errorf("cannot open %s: %w", boltFile, err)
	}
	return b, nil
}

// createBolt makes the file under another name, because one that a crash or a
// full disk has cut short can never be opened.
func createBolt(fsys host.FS, path string) error {
	draft := path + "." + rand.Text()
	store, err := raftboltdb.NewBoltStore(draft)
	if err == nil {
		err = store.Close()
	}
	if err == nil {
		err = fsys.Link(draft, path) // A rename could replace a rival's file, and with it the lock.
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return errors.Join(err, fsys.RemoveAll(draft))
}

// survive turns the panics and memory faults with which bolt meets a damaged
// page into an error.
func survive(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
	}()
	return access()
}

// A value is a CRC-32 of its key and its JSON, and then that JSON. Bolt itself
// has no checksums on its data.
func checksum(key string, text []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, text)
}

func loadValue[T any](b boltStore, key string) (value T, found bool, err error) {
	err = survive(func() error {
		data, err := b.Get([]byte(key))
		if err != nil {
			return err
		}
		if len(data) < crc32.Size || binary.BigEndian.Uint32(data) != checksum(key, data[crc32.Size:]) {
			return errors.New("the file is damaged: a checksum does not match")
		}
		return json.Unmarshal(data[crc32.Size:], &value, json.RejectUnknownMembers(true))
	})
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return value, false, fmt.Errorf("read %s from %s: %w", key, boltFile, err)
	}
	return value, err == nil, nil
}

func storeValue[T any](b boltStore, key string, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		data := append(binary.BigEndian.AppendUint32(nil, checksum(key, text)), text...)
		err = b.fs.Transact(func() error {
			return survive(func() error { return b.Set([]byte(key), data) })
		})
	}
	if err != nil {
		return fmt.Errorf("write %s to %s: %w", key, boltFile, err)
	}
	return nil
}
