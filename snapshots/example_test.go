package snapshots_test

import (
	"fmt"
	"io"
	"os"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/snapshots"
)

func ExampleOperation() {
	motto := "first"
	operation := snapshots.Operation{
		Name: "motto",
		Capture: func() (snapshots.Save, error) {
			frozen := motto
			return func(w *snapshots.Writer) error {
				file, err := w.Create("motto.txt", nil)
				if err == nil {
					_, err = io.WriteString(file, frozen)
				}
				return err
			}, nil
		},
		Load: func(r *snapshots.Reader) error {
			file, err := r.Open("motto.txt")
			if err != nil {
				return err
			}
			defer file.Close()
			text, err := io.ReadAll(file)
			motto = string(text)
			return err
		},
	}

	// A processor only lists its operations. The rest is what a replica does with them.
	dir := must(os.MkdirTemp("", "snapshots"))
	defer os.RemoveAll(dir)
	store := must(snapshots.OpenStore(host.OS{}, dir))
	defer store.Close()
	captured := must(snapshots.Capture([]snapshots.Operation{operation}))
	motto = "second" // Commands go on while the capture is saved.
	must(store.Save(42, 1, captured))

	snapshot := must(store.Latest())
	defer snapshot.Close()
	if err := snapshot.Load(operation); err != nil {
		panic(err)
	}
	fmt.Println(motto, "at entry", snapshot.Info().Index)
	// Output: first at entry 42
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
