package groups

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

func written(write func(*wire.Writer)) []byte {
	var w wire.Writer
	write(&w)
	return w
}

func decodeBatch(data []byte) (Batch, error) {
	r := wire.Read(data)
	b := ReadBatch(r)
	return b, r.End()
}

func FuzzDecoders(f *testing.F) {
	batch := Batch{Session: 1, Sequence: 2, Commands: []Command{saying("a"), {Op: "b", Key: "k"}}}
	f.Add(batch.Encode())
	f.Add(entry{batches: []Batch{batch}}.encode())
	f.Add(Outcome{Verdict: Served, Results: []Result{{Data: []byte("1")}, {Err: processors.Reject(fmt.Errorf("a: %w", ErrClosed))}}}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.RoundTrip(t, data, decodeBatch, Batch.Encode)
		fuzztest.RoundTrip(t, data, decodeEntry, entry.encode)
		fuzztest.RoundTrip(t, data, DecodeOutcome, Outcome.Encode)
	})
}

func FuzzAppend(f *testing.F) {
	members := &raft.Log{Term: 2, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configurationOf([]member{{"n1", "x"}}))}
	f.Add(written(appending(2, position{}, 0, nil)))
	f.Add(written(appending(2, position{1, 1}, 1, append(script(2, 2, "open", "a"), members, &raft.Log{Type: raft.LogNoop}))))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.RoundTrip(t, data,
			func(data []byte) (*raft.AppendEntriesRequest, error) { return readAppend(wire.Read(data), "n2@x") },
			func(r *raft.AppendEntriesRequest) []byte {
				return written(appending(r.Term, position{r.PrevLogEntry, r.PrevLogTerm}, r.LeaderCommitIndex, r.Entries))
			})
	})
}

func FuzzPeerMessages(f *testing.F) {
	f.Add(encodeAppendResponse(&raft.AppendEntriesResponse{Term: 2, LastLog: 300, Success: true}))
	f.Add(written(candidacy{2, 300, 1, true}.write))
	f.Add(decision{2, true}.encode())
	f.Add(written(snapshotStep{phaseChunk, 7, []byte("chunk"), 2, 300, 1}.write))
	f.Add(numbers(2, 1, 299, 300, 1, 1, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.RoundTrip(t, data, decodeAppendResponse, func(r raft.AppendEntriesResponse) []byte { return encodeAppendResponse(&r) })
		fuzztest.RoundTrip(t, data, func(data []byte) (decision, error) { return decodeDecision(data, nil) }, decision.encode)
		fuzztest.RoundTrip(t, data,
			func(data []byte) (candidacy, error) { return readCandidacy(wire.Read(data)) },
			func(c candidacy) []byte { return written(c.write) })
		fuzztest.RoundTrip(t, data,
			func(data []byte) (snapshotStep, error) { return readSnapshotStep(wire.Read(data)) },
			func(s snapshotStep) []byte { return written(s.write) })
		fuzztest.RoundTrip(t, data,
			func(data []byte) (probeReply, error) { return decodeProbeReply(data, nil) },
			func(p probeReply) []byte {
				w := wire.Writer(numbers(p.term, uint64(p.version), p.applied, p.last))
				w.Bool(p.synced)
				w.Bool(p.mayStand)
				w.Bool(p.orphaned)
				return w
			})
	})
}

func FuzzLedger(f *testing.F) {
	f.Add(written(func(w *wire.Writer) {
		w.Uint(ledgerFormat)
		w.Bytes(raft.EncodeConfiguration(configurationOf([]member{{"n1", "x"}})))
		*w = append(*w, numbers(1, 2, 1)...)
		(&sessions{1, map[uint64]*session{1: {1, 2, time.Second, []receipt{{2, []Result{{Data: []byte("1")}}}}}}, Ruling{2, 7}}).write(w)
		w.Count(2)
		(&keyRecord{key: "a", expires: time.Minute, result: Result{Data: []byte("1")}}).write(w)
		(&keyRecord{key: "b", expires: time.Hour, result: Result{Err: processors.Reject(ErrClosed)}}).write(w)
	}))
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzztest.Bounded(t, len(data))()
		b := newBench(t)
		loaded := b.ledger
		if loaded.decode(data) != nil {
			return
		}
		if b.reload(); !reflect.DeepEqual(b.ledger, loaded) {
			t.Fatalf("%+v came back as %+v", loaded, b.ledger)
		}
	})
}

// FuzzGreeting also makes the changes that a node tries out on the directory that it was sent.
func FuzzGreeting(f *testing.F) {
	d := check(newDirectory(map[string]nodeRecord{"n1": {Incarnation: "x"}, "n2": {Incarnation: "y"}}, 1))(f)
	f.Add(check(json.Marshal(greeting{Member: member{"n1", "x"}, Charter: &charter{"id", 1}, Directory: d}, json.Deterministic(true)))(f))
	f.Add([]byte(`{"peers":["n1","n2"]}`))
	f.Add([]byte(`{"charter":{},"directory":{"replication":1,"nodes":{"n1":{}}}}`))
	f.Add([]byte(`{"charter":{},"directory":{"replication":0,"nodes":{"n1":{}},"shards":{},"groups":{}}}`))
	f.Add([]byte(`{"charter":{},"directory":{"replication":1,"nodes":{"n1":{}},"shards":{},"groups":{"g":{"seats":[` +
		`{"member":{"node":"n1"},"role":"voter"},{"member":{"node":"n1"},"role":"voter"}]}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzztest.Bounded(t, len(data))()
		g, err := decodeGreeting(data)
		if err != nil || g.Charter == nil {
			return
		}
		before := check(json.Marshal(g, json.Deterministic(true)))(t)
		_, _ = declare.preview(g.Directory, declaration{"diary", 2, 1})
		_, _ = register.preview(g.Directory, registration{Member: member{"n3", "z"}})
		_, _ = depart.preview(g.Directory, departure{Nodes: []string{"n1"}, Removing: true})
		if after := check(json.Marshal(g, json.Deterministic(true)))(t); !bytes.Equal(before, after) {
			t.Fatalf("a trial changed %s into %s", before, after)
		}
		check(decodeGreeting(before))(t)
	})
}

// FuzzBackup mends the checksums, so that bad frames get past them.
func FuzzBackup(f *testing.F) {
	var seed bytes.Buffer
	w := backupWriter{out: &seed}
	w.header = backupHeader{BackupInfo{Cluster: "c", Epoch: 1, Groups: []BackupGroup{{"diary", 2, 1}}}, 3, []declaration{{"diary", 1, 1}}}
	if err := errors.Join(w.begin(), w.frame(frameChunk, []byte("zip")), w.frame(frameGroupEnd, nil), w.frame(frameBackupEnd, nil)); err != nil {
		f.Fatal(err)
	}
	check(VerifyBackup(bytes.NewReader(mendBackup(seed.Bytes())), nil))(f)
	f.Add(seed.Bytes())
	f.Add([]byte(backupMagic + "\x00\x00\x00\x01" + "\x01\x00\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzztest.Bounded(t, len(data))()
		data = mendBackup(data)
		info, err := VerifyBackup(bytes.NewReader(data), func(Progress) {})
		if err != nil {
			if !errors.Is(err, processors.Invalid) {
				t.Fatalf("%v is not Invalid", err)
			}
			return
		}
		if info.Bytes != int64(len(data)) || slices.ContainsFunc(info.Groups, func(g BackupGroup) bool { return strings.ContainsAny(g.Name, `./\`) }) {
			t.Fatalf("%d bytes were accepted as %+v", len(data), info)
		}
		if _, err := VerifyBackup(bytes.NewReader(data[:len(data)-1]), nil); err == nil {
			t.Fatal("it is accepted without its last byte too")
		}
	})
}

func mendBackup(data []byte) []byte {
	data = bytes.Clone(data)
	var sum uint32
	for summed, at := 0, len(backupMagic)+4; at+5 <= len(data); summed = at {
		end := at + 5 + int(binary.BigEndian.Uint32(data[at+1:]))
		if at = end + crc32.Size; at <= len(data) {
			sum = crc32.Update(sum, castagnoli, data[summed:end])
			binary.BigEndian.PutUint32(data[end:], sum)
		}
	}
	return data
}
