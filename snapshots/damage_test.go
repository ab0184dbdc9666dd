package snapshots_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/snapshots"
)

func wantDamage(t *testing.T, err error, text string) {
	t.Helper()
	wantError(t, err, text)
	if !errors.Is(err, snapshots.ErrDamaged) {
		t.Fatalf("%v is not ErrDamaged", err)
	}
}

// repack replaces or adds one file, and leaves a zip whose own CRC-32s are right.
func repack(t *testing.T, archive []byte, name, content string) []byte {
	r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(t, err)
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, file := range r.File {
		if file.Name != name {
			check(t, w.Copy(file))
		}
	}
	comment := fmt.Sprint("crc64:", crc64.Checksum([]byte(content), crc64.MakeTable(crc64.ECMA)))
	file, err := w.CreateHeader(&zip.FileHeader{Name: name, Comment: comment})
	check(t, err)
	_, err = io.WriteString(file, content)
	check(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func manifestOf(t *testing.T, archive []byte) string {
	r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(t, err)
	data, err := fs.ReadFile(r, "manifest.json")
	check(t, err)
	return string(data)
}

func TestEveryFlippedByteIsCaughtOrHarmless(t *testing.T) {
	t.Parallel()
	store, dir := newStore(t)
	state := files{"a": "the first file", "b": "the second"}
	check(t, save(store, 5, state.operation("op")))
	path := onlyFile(t, dir, "*.zip")
	sound, err := os.ReadFile(path)
	check(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		_, err := file.WriteAt(flipped, 0)
		check(t, err)
		snapshot, err := store.Latest()
		if err != nil {
			wantDamage(t, err, path)
			continue
		}
		if err := snapshot.Load(files{}.operation("op")); err != nil {
			wantDamage(t, err, path)
		} else {
			wantFiles(t, snapshot, "op", state)
		}
		if info := snapshot.Info(); info != (snapshots.Info{Index: 5, Term: 1, Size: 24}) {
			t.Fatalf("byte %d changed the info to %+v", i, info)
		}
		check(t, snapshot.Close())
	}
}

func TestDamageStopsLazyLoadersAndSenders(t *testing.T) {
	store, dir := newStore(t)
	check(t, save(store, 1, files{"f": "sound"}.operation("op")))
	path := onlyFile(t, dir, "*.zip")
	check(t, os.WriteFile(path, repack(t, archiveOf(t, latest(t, store)), "op/f", "wrong"), 0o600))
	snapshot := latest(t, store)
	wantDamage(t, snapshot.Load(snapshots.Operation{Name: "op", Load: func(*snapshots.Reader) error {
		t.Error("the loader was given damaged data")
		return nil
	}}), "op/f")
	_, err := snapshot.WriteTo(io.Discard)
	wantDamage(t, err, "op/f")
}

func TestIgnoredReadErrorFailsTheLoad(t *testing.T) {
	var fault error
	store := open(t, hookedFS{before: func(string, string) error { return fault }}, t.TempDir())
	check(t, save(store, 1, files{"f": "sound"}.operation("op")))
	err := latest(t, store).Load(snapshots.Operation{Name: "op", Load: func(r *snapshots.Reader) error {
		file, err := r.Open("f")
		check(t, err)
		fault = syscall.EIO
		_, _ = io.ReadAll(file)
		fault = nil
		return file.Close()
	}})
	if !errors.Is(err, syscall.EIO) || errors.Is(err, snapshots.ErrDamaged) {
		t.Errorf("got %v, want the disk's error", err)
	}
}

func TestLatestNamesTheDamagedFile(t *testing.T) {
	for _, pattern := range []string{"*.zip", "*.link"} {
		for _, harm := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 2) }} {
			store, dir := newStore(t)
			op, _ := linking(t, "rows")
			check(t, save(store, 1, op))
			path := onlyFile(t, dir, pattern)
			check(t, harm(path))
			_, err := store.Latest()
			wantDamage(t, err, path)
		}
	}
}

func TestLatestRefusesAMisplacedArchive(t *testing.T) {
	store, dir := newStore(t)
	check(t, save(store, 1))
	archive := archiveOf(t, latest(t, store))
	check(t, save(store, 2))
	check(t, os.WriteFile(onlyFile(t, dir, "*.zip"), archive, 0o600))
	_, err := store.Latest()
	wantDamage(t, err, "holds index 1")
}

func TestSpoolRefusesBadArchives(t *testing.T) {
	source, _ := newStore(t)
	check(t, save(source, 1, files{"f": "sound"}.operation("op")))
	sound := archiveOf(t, latest(t, source))
	edit := func(from, to string) []byte {
		return repack(t, sound, "manifest.json", strings.Replace(manifestOf(t, sound), from, to, 1))
	}
	root := t.TempDir()
	dir := filepath.Join(root, "store")
	store := open(t, host.OS{}, dir)
	for text, archive := range map[string][]byte{
		"not a valid zip":           sound[:len(sound)-1],
		"op/f: the checksum":        repack(t, sound, "op/f", "wrong"),
		"should have 5":             repack(t, sound, "op/f", "longer"),
		"not in the manifest":       repack(t, sound, "../extra", ""),
		"manifest.json":             bytes.Replace(sound, []byte(`"index":1`), []byte(`"index":9`), 1),
		`file name "../../f"`:       edit(`"name":"f"`, `"name":"../../f"`),
		`operation name ".."`:       edit(`["op"]`, `["op",".."]`),
		"op/g: the file is missing": edit(`"name":"f"`, `"name":"g"`),
		"link: the file is missing": edit(`"name":"f"`, `"name":"f","linked":true`),
		"a file of no operation":    edit(`"files":[`, `"files":[null,`),
	} {
		wantDamage(t, receive(store, archive), text)
	}
	err := receive(store, edit(`"version":1`, `"version":2,"novelty":true`))
	wantError(t, err, "format version 2")
	if errors.Is(err, snapshots.ErrDamaged) {
		t.Error("a newer format was taken for damage")
	}
	wantEntries(t, dir, 0)
	wantEntries(t, root, 1)
}
