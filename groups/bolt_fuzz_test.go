package groups

import (
	"bytes"
	"os"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/fuzztest"
)

// FuzzBoltFile overwrites a run of bytes in a sound file.
func FuzzBoltFile(f *testing.F) {
	d, old, next := boltDir(f.TempDir()), valuesOf(f, 12, 3), valuesOf(f, 15, 4)
	sound := d.after(f, valuesOf(f, 12, 2).store, old.store)
	for page := range uint8(16) {
		f.Add(page, uint16(10), []byte{1, 0, 0xff, 0xff})
	}
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, patch []byte) {
		defer fuzztest.Bounded(t, len(patch))()
		file := bytes.Clone(sound)
		copy(file[(int(page)*os.Getpagesize()+int(offset))%len(file):], patch)
		if _, err := d.try(t, file, old, next); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzBoltValue gives its input a checksum that matches.
func FuzzBoltValue(f *testing.F) {
	for _, text := range valuesOf(f, 1, 2) {
		f.Add([]byte(text))
	}
	f.Add(check(json.Marshal(recovery{}))(f))
	b := check(openBolt(hastyFS{}, f.TempDir()))(f)
	defer b.Close()
	f.Fuzz(func(t *testing.T, text []byte) {
		restores[identity](t, b, identityKey, text)
		restores[*directory](t, b, directoryKey, text)
		restores[map[string]ballot](t, b, ballotsKey, text)
		restores[recovery](t, b, recoveryKey, text)
	})
}

// restores requires that a value which loads can be stored and loaded again.
func restores[T any](t *testing.T, b boltStore, key string, text []byte) {
	defer fuzztest.Bounded(t, len(text))()
	if err := b.Set([]byte(key), sealValue(key, text)); err != nil {
		t.Fatal(err)
	}
	value, found, err := loadValue[T](b, key)
	if err != nil || !found {
		return
	}
	if err := storeValue(b, key, value); err != nil {
		t.Fatal(err)
	}
	// Nil and empty are one in JSON.
	spell := func(value T) []byte { return check(json.Marshal(value, json.Deterministic(true)))(t) }
	if again, found, err := loadValue[T](b, key); err != nil || !found || !bytes.Equal(spell(value), spell(again)) {
		t.Fatalf("%+v came back as %+v, %v", value, again, err)
	}
}
