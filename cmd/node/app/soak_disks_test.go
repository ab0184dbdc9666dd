//go:build unix

package app_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// refill harms one directory of a cluster at rest, and waits until it is repaired.
func (r *round) refill(id string, signal syscall.Signal, harm func(dir string) error) {
	r.settle(r.members...)
	defer r.excuse([]string{id})()
	r.end(signal, id)
	check(r.t, harm(r.dir(id)))
	r.restart(id)
	awaitLog(r.t, r.node(id), fmt.Sprintf(`"msg":"members_changed","node":%q,"group":"kv"`, id)) // Its new replica has begun.
	r.settle(r.members...)
}

func (r *round) wipe(victims ...string) { r.refill(victims[0], syscall.SIGKILL, os.RemoveAll) }

// flipBit damages the vital bytes of the last file that has any. It stops its victim
// gently, since damage to a log's unsealed end passes for a crash.
func flipBit(pattern string, vital func(file []byte) []byte) func(*round, ...string) {
	return func(r *round, victims ...string) {
		r.snapshot()
		r.refill(victims[0], syscall.SIGTERM, func(dir string) error {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range slices.Backward(paths) {
				file, err := os.ReadFile(path)
				if err != nil {
					return err
				}
				if target := vital(file); len(target) > 0 {
					target[int(r.random.Float64()*float64(len(target)))] ^= 1 << r.random.IntN(8)
					return os.WriteFile(path, file, 0o600)
				}
			}
			return fmt.Errorf("nothing vital is in %v", paths)
		})
		awaitLog(r.t, r.node(victims[0]), "aside, to fetch it again")
	}
}

// loggedFrames ends at a segment's last frame: a recycled file has dead bytes after
// it. The header's salt marks each frame, as docs/wal.md says.
func loggedFrames(segment []byte) []byte {
	const saltFrom, saltTo = 12, 20
	return segment[saltFrom:bytes.LastIndex(segment, segment[saltFrom:saltTo])]
}

// largestMember avoids a zip file's headers, some of which no one reads.
func largestMember(archive []byte) []byte {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil
	}
	largest := slices.MaxFunc(files.File, func(a, b *zip.File) int { return cmp.Compare(a.CompressedSize64, b.CompressedSize64) })
	offset, err := largest.DataOffset()
	if err != nil {
		return nil
	}
	return archive[offset:][:largest.CompressedSize64]
}
