package groups

// The stream that a backup is. docs/backup.md describes it.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

const (
	backupMagic    = "troupe backup\n"
	backupFormat   = 1
	maxBackupFrame = 16 << 20
)

type frameKind byte

const (
	frameHeader frameKind = iota + 1
	frameChunk
	frameGroupEnd
	frameBackupEnd
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// BackupInfo describes a backup.
type BackupInfo struct {
	// Cluster and Epoch are those of the cluster that it was taken from.
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	// Time is the moment of the cut.
	Time   time.Time     `json:"time"`
	Groups []BackupGroup `json:"groups"`
	// Bytes is the length of the stream.
	Bytes int64 `json:"bytes,omitzero"`
}

// BackupGroup names the last entry of a group that a backup holds.
type BackupGroup struct {
	Name  string `json:"name"`
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// Progress says how far a backup has been written or read.
type Progress struct {
	Group      string `json:"group"`
	Groups     int    `json:"groups"`
	GroupsDone int    `json:"groupsDone"`
	// Bytes counts the whole stream so far.
	Bytes int64 `json:"bytes"`
}

type backupHeader struct {
	BackupInfo
	Replication int           `json:"replication"`
	Definitions []declaration `json:"definitions"`
}

// check accepts only the groups that the definitions make, since their names
// become those of directories.
func (h backupHeader) check() error {
	if err := processors.CheckName("cluster", h.Cluster); err != nil {
		return err
	}
	var names []string
	for _, c := range h.Definitions {
		if err := processors.CheckName("definition", c.Definition); err != nil {
			return err
		}
		if c.Definition == CatalogueGroup || c.Shards < 1 || c.Shards > len(h.Groups)-len(names) {
			return fmt.Errorf("it cannot hold %d shards of %s", c.Shards, c.Definition)
		}
		for shard := range c.Shards {
			names = append(names, processors.Spec{Name: c.Definition, Shards: c.Shards}.Group(shard))
		}
	}
	slices.Sort(names)
	// A snapshot of entry 1 would pass for the first entry that every member writes.
	matches := func(name string, g BackupGroup) bool { return g.Name == name && g.Index > 1 }
	if h.Replication < 1 || !slices.EqualFunc(slices.Compact(names), h.Groups, matches) {
		return errors.New("its groups do not fit its definitions")
	}
	return nil
}

// backupStream is what writing and reading a backup both keep track of.
type backupStream struct {
	header   backupHeader
	sum      uint32 // of all so far but the checksums, so that no frame can be lost or moved
	bytes    int64
	done     int // groups
	progress func(Progress)
}

// pass takes in a part of the stream.
func (s *backupStream) pass(p []byte) {
	s.sum, s.bytes = crc32.Update(s.sum, castagnoli, p), s.bytes+int64(len(p))
}

// passed reports a frame of the current group.
func (s *backupStream) passed(kind frameKind) {
	name := s.header.Groups[s.done].Name
	if kind == frameGroupEnd {
		s.done++
	}
	if s.progress != nil {
		s.progress(Progress{Group: name, Groups: len(s.header.Groups), GroupsDone: s.done, Bytes: s.bytes})
	}
}

func (s *backupStream) info() BackupInfo {
	info := s.header.BackupInfo
	info.Bytes = s.bytes
	return info
}

type backupWriter struct {
	backupStream
	out io.Writer
}

func (w *backupWriter) begin() error {
	header, err := json.Marshal(w.header)
	if err != nil {
		return err
	}
	preamble := binary.BigEndian.AppendUint32([]byte(backupMagic), backupFormat)
	w.pass(preamble)
	if _, err := w.out.Write(preamble); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	return w.frame(frameHeader, header)
}

func (w *backupWriter) frame(kind frameKind, payload []byte) error {
	if len(payload) > maxBackupFrame {
		return processors.TooLarge.Errorf("a frame of the backup has %d bytes; the limit is %d", len(payload), maxBackupFrame)
	}
	frame := append(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload))), payload...)
	w.pass(frame)
	w.bytes += crc32.Size
	if _, err := w.out.Write(binary.BigEndian.AppendUint32(frame, w.sum)); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	if kind == frameChunk || kind == frameGroupEnd {
		w.passed(kind)
	}
	return nil
}

type backupReader struct {
	backupStream
	in io.Reader
}

// openBackup reads the header. Call copyGroup for each of its groups, and then end.
func openBackup(in io.Reader, progress func(Progress)) (*backupReader, error) {
	r := &backupReader{backupStream{progress: progress}, in}
	preamble, err := r.read(len(backupMagic) + 4)
	if err != nil {
		return nil, err
	}
	if string(preamble[:len(backupMagic)]) != backupMagic {
		return nil, processors.Invalid.Errorf("this is not a Troupe backup")
	}
	if err := wire.CheckVersion("the backup", uint64(binary.BigEndian.Uint32(preamble[len(backupMagic):])), backupFormat); err != nil {
		return nil, processors.Invalid.Errorf("%v", err)
	}
	_, header, err := r.frame(frameHeader)
	if err != nil {
		return nil, err
	}
	if err = json.Unmarshal(header, &r.header, json.RejectUnknownMembers(true)); err == nil {
		err = r.header.check()
	}
	if err != nil {
		return nil, r.damaged(err.Error())
	}
	return r, nil
}

func (r *backupReader) damaged(how string) error {
	return processors.Invalid.Errorf("the backup is damaged before byte %d: %s", r.bytes, how)
}

func (r *backupReader) read(size int) ([]byte, error) {
	p, err := io.ReadAll(io.LimitReader(r.in, int64(size))) // The size may be false.
	switch r.pass(p); {
	case err == nil && len(p) < size, errors.Is(err, io.ErrUnexpectedEOF):
		return nil, processors.Invalid.Errorf("the backup is cut off after %d bytes", r.bytes)
	case err != nil:
		return nil, fmt.Errorf("read the backup: %w", err)
	}
	return p, nil
}

func (r *backupReader) frame(expected ...frameKind) (frameKind, []byte, error) {
	head, err := r.read(1 + 4)
	if err != nil {
		return 0, nil, err
	}
	kind, size := frameKind(head[0]), binary.BigEndian.Uint32(head[1:])
	if !slices.Contains(expected, kind) || size > maxBackupFrame {
		return 0, nil, r.damaged("a frame has the wrong kind or length")
	}
	payload, err := r.read(int(size))
	if err != nil {
		return 0, nil, err
	}
	sum := r.sum
	stored, err := r.read(crc32.Size)
	if err != nil {
		return 0, nil, err
	}
	if r.sum = sum; binary.BigEndian.Uint32(stored) != sum {
		return 0, nil, r.damaged("a checksum does not match")
	}
	return kind, payload, nil
}

// copyGroup copies the next group's snapshot.
func (r *backupReader) copyGroup(to io.Writer) error {
	for {
		kind, chunk, err := r.frame(frameChunk, frameGroupEnd)
		if err != nil {
			return err
		}
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		if r.passed(kind); kind == frameGroupEnd {
			return nil
		}
	}
}

func (r *backupReader) end() (BackupInfo, error) {
	if _, _, err := r.frame(frameBackupEnd); err != nil {
		return BackupInfo{}, err
	}
	switch _, err := io.ReadFull(r.in, make([]byte, 1)); {
	case err == nil:
		return BackupInfo{}, r.damaged("something follows its end")
	case !errors.Is(err, io.EOF):
		return BackupInfo{}, fmt.Errorf("read the backup: %w", err)
	}
	return r.info(), nil
}

// VerifyBackup reads a backup to its end, and fails with processors.Invalid if
// it is cut off or damaged. progress may be nil.
func VerifyBackup(r io.Reader, progress func(Progress)) (BackupInfo, error) {
	backup, err := openBackup(r, progress)
	if err != nil {
		return BackupInfo{}, err
	}
	for range backup.header.Groups {
		if err := backup.copyGroup(io.Discard); err != nil {
			return BackupInfo{}, err
		}
	}
	return backup.end()
}
