package snapshots_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/snapshots"
)

func checksum(content string) uint64 {
	return crc64.Checksum([]byte(content), crc64.MakeTable(crc64.ECMA))
}

var soundManifest = fmt.Sprintf(`{"version":1,"index":2,"term":1,"operations":["op"],"files":[`+
	`{"operation":"op","name":"f","meta":{"a":"b"},"size":5,"crc64":"%d"}]}`, checksum("sound"))

// pack makes an archive of a manifest and one file, in which only the manifest can be wrong.
func pack(t failer, method uint16, manifest, name string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	add := func(name, comment, content string) {
		file, err := w.CreateHeader(&zip.FileHeader{Name: name, Comment: comment, Method: method})
		check(t, err)
		_, err = io.WriteString(file, content)
		check(t, err)
	}
	add("op/"+name, "", "sound")
	add("manifest.json", fmt.Sprint("crc64:", checksum(manifest)), manifest)
	check(t, w.Close())
	return archive.Bytes()
}

func FuzzArchive(f *testing.F) {
	f.Add(pack(f, zip.Store, soundManifest, "f"))
	f.Add(pack(f, zip.Deflate, soundManifest+strings.Repeat(" ", 4<<20), "f"))
	f.Fuzz(receivesOrRefuses)
}

func FuzzManifest(f *testing.F) {
	f.Add(soundManifest, "f")
	f.Add(strings.Replace(soundManifest, `"index":2`, `"index":0`, 1), "f")
	f.Add(strings.Replace(soundManifest, `"f"`, `"d/f","linked":true`, 1), "d/f")
	f.Fuzz(func(t *testing.T, manifest, name string) {
		if len(name) < 1000 && !strings.HasSuffix("/"+name, "/") { // Package zip writes no others.
			receivesOrRefuses(t, pack(t, zip.Store, manifest, name))
		}
	})
}

// receivesOrRefuses requires that an archive which is accepted loads, and can be sent on.
func receivesOrRefuses(t *testing.T, archive []byte) {
	defer fuzztest.Bounded(t, len(archive))()
	store, dir := newStore(t)
	if err := receive(store, archive); err != nil {
		if !errors.Is(err, snapshots.ErrDamaged) && !strings.Contains(err.Error(), "format version") {
			t.Fatalf("%v is not damage", err)
		}
		wantEntries(t, dir, 0)
		return
	}
	snapshot := latest(t, store)
	next, _ := newStore(t)
	check(t, receive(next, archiveOf(t, snapshot)))
	again := latest(t, next)
	if again.Info() != snapshot.Info() {
		t.Fatalf("%+v came back as %+v", snapshot.Info(), again.Info())
	}
	for _, operation := range snapshot.Operations() {
		loaded := files{}
		check(t, snapshot.Load(loaded.operation(operation)))
		wantFiles(t, again, operation, loaded)
		for name := range loaded {
			if !fs.ValidPath(operation + "/" + name) {
				t.Fatalf("%q of %q would leave its directory", name, operation)
			}
		}
	}
}
