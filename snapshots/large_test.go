package snapshots_test

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/snapshots"
)

var largeSize = flag.Int64("large", 40, "the size in MiB of the file that TestLargeFileIsStreamed sends; above 4096 it needs zip64")

func TestLargeFileIsStreamed(t *testing.T) {
	size := *largeSize << 20
	op, path := linking(t, "")
	check(t, os.Truncate(path, size))
	source, _ := newStore(t)
	check(t, save(source, 1, op, files{"f": "past the large file"}.operation("small")))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	peer, _ := newStore(t)
	spool, err := peer.Receive()
	check(t, err)
	_, err = latest(t, source).WriteTo(spool)
	check(t, err)
	_, err = spool.Commit()
	check(t, err)
	runtime.ReadMemStats(&after)

	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("the transfer allocated %d bytes", allocated)
	}
	received := latest(t, peer)
	wantFiles(t, received, "small", files{"f": "past the large file"})
	if got := received.Info().Size; got != size+19 {
		t.Errorf("received %d bytes, want %d", got, size+19)
	}
}

func BenchmarkSave(b *testing.B) {
	var chunk []byte
	for i := 0; len(chunk) < 1<<20; i++ {
		chunk = fmt.Appendf(chunk, `"account-%d":{"balance":%d,"owner":"%x"},`, i, i*7919%100003, uint32(i)*2654435761)
	}
	op := saving("op", func(w *snapshots.Writer) error {
		file, err := w.Create("f", nil)
		for i := 0; i < 64 && err == nil; i++ {
			_, err = file.Write(chunk)
		}
		return err
	})
	store := open(b, host.OS{}, b.TempDir())
	b.SetBytes(64 * int64(len(chunk)))
	for index := uint64(1); b.Loop(); index++ {
		check(b, save(store, index, op))
	}
}
