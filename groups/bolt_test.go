package groups

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.etcd.io/bbolt"

	"github.com/troupe/troupe/internal/host"
)

var everyBit = flag.Bool("everybit", false, "flip every bit of raft.db, not a sample; set TMPDIR to a RAM disk")

// boltValues is JSON by key.
type boltValues map[string]string

// valuesOf is what a node of three stores in a term, when it has so many groups.
func valuesOf(t testing.TB, groups int, term uint64) boltValues {
	self := member{"n1", "ABCDEFGHIJKL"}
	d := check(newDirectory(map[string]nodeRecord{"n1": {Incarnation: self.Incarnation}, "n2": {}, "n3": {}}, 3))(t)
	if err := d.declare(declaration{Definition: "diary", Shards: groups, Version: 1}); err != nil {
		t.Fatal(err)
	}
	d.Revision = term
	ballots := map[string]ballot{}
	for group := range d.Groups {
		ballots[group] = ballot{self.Incarnation, term, term, string(self.serverID())}
	}
	text := func(value any) string { return string(check(json.Marshal(value, json.Deterministic(true)))(t)) }
	return boltValues{
		formatKey: text(boltFormat), directoryKey: text(d), ballotsKey: text(ballots),
		identityKey: text(identity{Member: self, Cluster: DefaultCluster, Charter: &charter{"cluster", term}}),
	}
}

func (v boltValues) store(b boltStore) (err error) {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		err = errors.Join(err, storeValue(b, key, jsontext.Value(v[key])))
	}
	return err
}

func (v boltValues) compare(b boltStore) error {
	for _, key := range boltKeys {
		got, found, err := loadValue[jsontext.Value](b, key)
		if want, stored := v[key]; err != nil || found != stored || string(got) != want {
			return errors.Join(err, fmt.Errorf("%s is %.100q, want %.100q", key, got, want))
		}
	}
	return nil
}

// hastyFS saves the time of syncing directories.
type hastyFS struct{ host.OS }

func (hastyFS) SyncDir(string) error { return nil }

type boltDir string

func (d boltDir) path() string { return filepath.Join(string(d), boltFile) }

func (d boltDir) use(steps ...func(boltStore) error) error {
	b, err := openBolt(hastyFS{}, string(d))
	if err != nil {
		return err
	}
	for _, step := range steps {
		err = errors.Join(err, step(b))
	}
	return errors.Join(err, b.Close())
}

// after returns the file as the steps leave it.
func (d boltDir) after(t testing.TB, steps ...func(boltStore) error) []byte {
	if err := d.use(steps...); err != nil {
		t.Fatal(err)
	}
	return check(os.ReadFile(d.path()))(t)
}

func (d boltDir) put(t testing.TB, file []byte) {
	if err := os.WriteFile(d.path(), file, 0o600); err != nil {
		t.Fatal(err)
	}
}

// try puts a file in place. It must be refused as damaged and left as it is, or
// else hold the old values and take the next.
func (d boltDir) try(t testing.TB, file []byte, old, next boltValues) (refused bool, err error) {
	d.put(t, file)
	opened := false
	err = d.use(func(boltStore) error { opened = true; return nil }, old.compare, next.store, next.compare)
	switch {
	case err == nil:
		return false, checkBolt(check(os.ReadFile(d.path()))(t))
	case opened || !strings.Contains(err.Error(), "the file is damaged"):
		return false, err
	case !bytes.Equal(check(os.ReadFile(d.path()))(t), file):
		return true, errors.New("the damaged file was changed")
	}
	return true, nil
}

// bitsToFlip samples each page, most densely where bolt keeps its own fields.
func (d boltDir) bitsToFlip(t *testing.T) (bits []int, kinds []string) {
	db := check(bbolt.Open(d.path(), 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true}))(t)
	defer db.Close()
	tx := check(db.Begin(false))(t)
	defer func() { _ = tx.Rollback() }()
	random, pageBits := rand.New(rand.NewPCG(1, 1)), 8*db.Info().PageSize
	for id, overflow := 0, 0; id < int(tx.Size())*8/pageBits; id++ {
		page := check(tx.Page(id))(t)
		sample := random.Perm(pageBits)
		switch {
		case overflow > 0:
			page.Type, overflow = "overflow", overflow-1
		case page.Type != "free":
			overflow = page.OverflowCount
		}
		if !*everyBit {
			if sample = sample[:2]; page.Type != "free" && page.Type != "overflow" {
				sample = slices.Concat(sample, random.Perm(8 * 128)[:24], random.Perm(8 * (boltHeaderSize * (1 + max(1, page.Count))))[:48])
			}
		}
		for _, bit := range sample {
			bits = append(bits, id*pageBits+bit)
		}
		kinds = append(kinds, page.Type)
	}
	return bits, slices.Compact(slices.Sorted(slices.Values(kinds)))
}

func TestFlippedBitInBoltIsHarmlessOrRefused(t *testing.T) {
	for groups, wantKinds := range map[int]string{1: "[free freelist leaf meta]", 12: "[branch free freelist leaf meta overflow]"} {
		t.Run(fmt.Sprint(groups, " groups"), func(t *testing.T) {
			t.Parallel()
			d, earlier, old, next := boltDir(t.TempDir()), valuesOf(t, groups, 2), valuesOf(t, groups, 3), valuesOf(t, groups+3, 4)
			if groups == 1 { // Without it, the values fit within their bucket's record.
				delete(earlier, directoryKey)
				delete(old, directoryKey)
			}
			// Free pages keep the earlier values, with checksums that match.
			sound := d.after(t, earlier.store, old.store)
			bits, kinds := d.bitsToFlip(t)
			if fmt.Sprint(kinds) != wantKinds {
				t.Fatalf("the file has pages of the kinds %v, want %v", kinds, wantKinds)
			}
			refusals := 0
			for _, bit := range bits {
				file := bytes.Clone(sound)
				file[bit/8] ^= 1 << (bit % 8)
				refused, err := d.try(t, file, old, next)
				if err != nil {
					t.Fatalf("bit %d of byte %#x: %v", bit%8, bit/8, err)
				}
				if refused {
					refusals++
				}
			}
			t.Logf("%d of %d flips were refused", refusals, len(bits))
			// The file is the same one throughout, so a lock that was left shows here.
			if refused, err := d.try(t, sound, old, next); refused || err != nil {
				t.Fatalf("the sound file: refused %t, %v", refused, err)
			}
		})
	}
}

func TestBoltOpensAfterACrashInAnyTransaction(t *testing.T) {
	t.Parallel()
	const sector = 512
	d, crashed, random := boltDir(t.TempDir()), boltDir(t.TempDir()), rand.New(rand.NewPCG(1, 1))
	b := check(openBolt(hastyFS{}, string(d)))(t)
	defer b.Close()
	old := boltValues{}
	for term := range uint64(24) {
		key := []string{ballotsKey, directoryKey, identityKey}[term%3]
		change := boltValues{key: valuesOf(t, 1+random.IntN(100), term)[key]}
		torn := check(os.ReadFile(d.path()))(t)
		if err := change.store(b); err != nil {
			t.Fatal(err)
		}
		after := check(os.ReadFile(d.path()))(t)
		// The meta page is written only once all the others are durable.
		torn = append(torn, make([]byte, len(after)-len(torn))...)
		for at := 2 * os.Getpagesize(); at < len(after); at += sector {
			if random.IntN(2) == 0 {
				copy(torn[at:at+sector], after[at:])
			}
		}
		crashed.put(t, torn)
		crashed.after(t, old.compare)
		maps.Copy(old, change)
		crashed.put(t, after)
		crashed.after(t, old.compare)
	}
}

func TestBoltThatLostAValueOrItsEndIsRefused(t *testing.T) {
	t.Parallel()
	d, values := boltDir(t.TempDir()), valuesOf(t, 1, 2)
	sound := d.after(t, values.store)
	db := check(bbolt.Open(d.path(), 0, nil))(t)
	err := db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("conf")).Delete([]byte(ballotsKey)) })
	if err = errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	for _, file := range [][]byte{check(os.ReadFile(d.path()))(t), nil, sound[:100], sound[:2*os.Getpagesize()], make([]byte, len(sound))} {
		if refused, err := d.try(t, file, values, nil); !refused || err != nil {
			t.Errorf("a file of %d bytes: refused %t, %v", len(file), refused, err)
		}
	}
}

// diaryFS notes what is done to raft.db.
type diaryFS struct {
	host.OS
	done    []string
	failure error // of transactions, which take effect all the same
}

type diaryFile struct {
	host.File
	fs *diaryFS
}

func (d *diaryFS) Transact(commit func() error) error {
	d.done = append(d.done, "commit")
	return errors.Join(commit(), d.failure)
}

func (d *diaryFS) OpenFile(path string, flag int) (host.File, error) {
	file, err := d.OS.OpenFile(path, flag)
	return diaryFile{file, d}, err
}

func (f diaryFile) WriteAt(p []byte, offset int64) (int, error) {
	f.fs.done = append(f.fs.done, fmt.Sprintf("write both metas: %v", offset == 0 && len(p) >= 2*os.Getpagesize()))
	return f.File.WriteAt(p, offset)
}

func (f diaryFile) Sync() error {
	f.fs.done = append(f.fs.done, "sync")
	return f.File.Sync()
}

func TestCommitInDoubtIsMadeDurableBeforeTheNext(t *testing.T) {
	fsys := &diaryFS{}
	b := check(openBolt(fsys, t.TempDir()))(t)
	defer b.Close()
	for _, fsys.failure = range []error{nil, errors.New("fsync failed"), nil, nil} {
		if err := storeValue(b, ballotsKey, 1); !errors.Is(err, fsys.failure) {
			t.Fatal(err)
		}
	}
	const rewrite = "write both metas: true, sync"
	if got, want := strings.Join(fsys.done, ", "), "commit, "+rewrite+", commit, commit, "+rewrite+", commit, commit"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

// A directory that is being adopted may reach the store after the engine has
// closed, when the file may be another node's.
func TestClosedBoltIsNotRewritten(t *testing.T) {
	fsys := &diaryFS{}
	b := check(openBolt(fsys, t.TempDir()))(t)
	fsys.failure = errors.New("fsync failed")
	if err := errors.Join(storeValue(b, directoryKey, 1), b.Close()); !errors.Is(err, fsys.failure) {
		t.Fatal(err)
	}
	fsys.done, fsys.failure = nil, nil
	if err := storeValue(b, directoryKey, 2); err == nil || len(fsys.done) > 0 {
		t.Fatalf("a closed store returned %v, and did %q", err, fsys.done)
	}
}
