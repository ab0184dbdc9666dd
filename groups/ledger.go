package groups

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshots"
)

const (
	ledgerOperation = "_ledger"
	ledgerFile      = "ledger"
	ledgerFormat    = 1
)

// ledger is the replicated state that Troupe keeps beside the processor's.
type ledger struct {
	members  membership
	elapsed  time.Duration
	version  uint32
	sessions sessions
	keys     keys
	history  *history
}

func newLedger(p groupRecord) *ledger {
	return &ledger{
		members:  membership{configurationOf(p.Founders), 1},
		version:  p.Version,
		sessions: sessions{byID: map[uint64]*session{}},
		keys:     keys{byKey: map[string]*keyRecord{}},
		history:  &history{},
	}
}

func (l *ledger) operation() snapshots.Operation {
	return snapshots.Operation{Name: ledgerOperation, Capture: l.capture, Load: l.load}
}

// capture encodes the small parts at once, and leaves the keys and changes to Save.
func (l *ledger) capture() (snapshots.Save, error) {
	var w wire.Writer
	w.Uint(ledgerFormat)
	w.Bytes(raft.EncodeConfiguration(l.members.Configuration))
	w.Uint(l.members.index)
	w.Int(int64(l.elapsed))
	w.Uint(uint64(l.version))
	l.sessions.write(&w)
	records, saveHistory := l.keys.order, l.history.capture()
	return func(archive *snapshots.Writer) error {
		if err := saveList(archive, ledgerFile, w, records, (*keyRecord).write); err != nil {
			return err
		}
		return saveHistory(archive)
	}, nil
}

func (l *ledger) load(archive *snapshots.Reader) error {
	if err := loadFile(archive, ledgerFile, l.decode); err != nil {
		return err
	}
	return loadFile(archive, historyFile, l.history.decode)
}

func (l *ledger) decode(data []byte) (err error) {
	r := wire.Read(data)
	if err := wire.CheckVersion("the snapshot's ledger", r.Uint(), ledgerFormat); err != nil {
		return err
	}
	if l.members.Configuration, err = decodeConfiguration(r.Bytes()); err != nil {
		return err
	}
	l.members.index, l.elapsed, l.version = r.Uint(), time.Duration(r.Int()), uint32(r.Uint())
	l.sessions.read(r)
	for range r.Count() {
		l.keys.remember(readKeyRecord(r))
	}
	return r.End()
}

// saveList writes a file that holds w, and then a list.
func saveList[T any](archive *snapshots.Writer, name string, w wire.Writer, items []T, write func(T, *wire.Writer)) error {
	file, err := archive.Create(name, nil)
	if err != nil {
		return err
	}
	w.Count(len(items))
	for _, item := range items {
		if write(item, &w); len(w) >= 64<<10 {
			if _, err := file.Write(w); err != nil {
				return err
			}
			w = w[:0]
		}
	}
	_, err = file.Write(w)
	return err
}

func loadFile(archive *snapshots.Reader, name string, decode func([]byte) error) error {
	file, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	return decode(data)
}
