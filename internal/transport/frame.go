package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/troupe/troupe/internal/wire"
)

// A frame is a format version (1 byte), the payload's length (4), the
// payload's CRC-32C (4), and the payload. The checksum starts from the frame's
// number on its connection, so one that is lost or repeated on the way ends the
// connection: no call then waits for ever, or is served twice.
const (
	formatVersion = 1
	headerSize    = 9

	// maxFrame leaves room for the largest reply: a full batch of full results.
	maxFrame = 1<<30 + 1<<24
	// trustedLength is the most that is allocated on a header's word alone.
	trustedLength = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type frameType byte

const (
	frameHello frameType = iota + 1
	frameBeat
	frameRequest
	frameReply
	frameFailure
)

type frame struct {
	typ   frameType
	id    uint64 // pairs a reply or a failure with its request
	kind  Kind
	group string
	body  []byte
	tail  [][]byte // is read back as the end of body
}

func appendFrame(buffer []byte, number uint32, f frame) []byte {
	start := len(buffer)
	w := wire.Writer(append(buffer, make([]byte, headerSize)...))
	w.Byte(byte(f.typ))
	w.Uint(f.id)
	w.Byte(byte(f.kind))
	w.Text(f.group)
	w = append(w, f.body...)
	for _, part := range f.tail {
		w = append(w, part...)
	}
	return sealFrame(w, start, number)
}

// sealFrame fills in the header of the frame that runs from start to the end of w.
func sealFrame(w []byte, start int, number uint32) []byte {
	header, payload := w[start:], w[start+headerSize:]
	header[0] = formatVersion
	binary.LittleEndian.PutUint32(header[1:], uint32(len(payload)))
	binary.LittleEndian.PutUint32(header[5:], crc32.Update(number, castagnoli, payload))
	return w
}

// readFrame returns a frame with a buffer of its own, which Raft may keep.
func readFrame(from io.Reader, number, limit uint32) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return frame{}, err
	}
	if err := wire.CheckVersion("the peer's frame", uint64(header[0]), formatVersion); err != nil {
		return frame{}, err
	}
	length := binary.LittleEndian.Uint32(header[1:])
	if length > limit {
		return frame{}, fmt.Errorf("a frame of %d bytes is over the limit of %d", length, limit)
	}
	var payload []byte
	for len(payload) < int(length) {
		have := len(payload)
		more := min(int(length)-have, max(have, trustedLength))
		payload = slices.Grow(payload, more)[:have+more]
		if _, err := io.ReadFull(from, payload[have:]); err != nil {
			return frame{}, err
		}
	}
	if crc32.Update(number, castagnoli, payload) != binary.LittleEndian.Uint32(header[5:]) {
		return frame{}, errors.New("a frame failed its checksum: it is damaged, or out of turn")
	}
	r := wire.Read(payload)
	f := frame{typ: frameType(r.Byte()), id: r.Uint(), kind: Kind(r.Byte()), group: r.Text(), body: r.Rest()}
	return f, r.End()
}
