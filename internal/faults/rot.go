package faults

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
)

// FlipBit flips one bit of a file, and returns the offset of its byte. It picks
// one near a byte that is not zero, since much of a log is zeros that no one reads.
func FlipBit(path string, random *rand.Rand) (offset int, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var content bytes.Buffer
	if _, err := content.ReadFrom(file); err != nil {
		return 0, err
	}
	var used []int
	for at, b := range content.Bytes() {
		if b != 0 {
			used = append(used, at)
		}
	}
	if len(used) == 0 {
		return 0, errors.New(path + " holds nothing")
	}
	offset = min(used[random.IntN(len(used))]+random.IntN(4), content.Len()-1)
	_, err = file.WriteAt([]byte{content.Bytes()[offset] ^ 1<<random.IntN(8)}, int64(offset))
	return offset, err
}
