package wal

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/troupe/troupe/internal/host"
)

// BenchmarkAppend has one client for each group, who waits for every entry.
func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct{ groups, size int }{{1, 200}, {16, 200}, {1000, 200}, {1, 32 << 10}, {16, 32 << 10}} {
		b.Run(fmt.Sprintf("groups=%d/bytes=%d", c.groups, c.size), func(b *testing.B) {
			w, err := Open(host.OS{}, b.TempDir(), Options{})
			must(b, err)
			data := make([]byte, c.size)
			b.SetBytes(int64(c.size))
			b.ReportAllocs()
			b.ResetTimer()
			var clients sync.WaitGroup
			for g := range c.groups {
				clients.Go(func() {
					l := w.Log(fmt.Sprint(g))
					for index := uint64(1); index <= uint64((b.N+g)/c.groups); index++ {
						err := errors.Join(l.Append([]Entry{{Index: index, Term: 1, Data: data}}), l.WaitDurable(index))
						if err == nil && index%128 == 0 {
							err = l.DropBefore(index - 64)
						}
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			clients.Wait()
			b.StopTimer()
			must(b, w.Close())
		})
	}
}

func BenchmarkOpenNew(b *testing.B) {
	parent := b.TempDir()
	for i := 0; b.Loop(); i++ {
		w, err := Open(host.OS{}, filepath.Join(parent, fmt.Sprint(i)), Options{})
		must(b, err)
		b.StopTimer()
		must(b, w.Close())
		b.StartTimer()
	}
}
