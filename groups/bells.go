package groups

import "github.com/troupe/troupe/internal/wire"

// bells wake the watchers of a change, and no others: an entry costs nothing for
// each prefix that it does not touch. The history's lock guards them.
type bells struct {
	byPrefix map[string]*bell
	lengths  map[int]int // how many of the prefixes have each length
}

// bell rings once, for the next change under one prefix.
type bell struct {
	rung    chan struct{}
	quiet   uint64 // once rung, the last entry before that change
	waiters int
}

func (bs *bells) join(prefix string) *bell {
	if bs.byPrefix == nil {
		bs.byPrefix, bs.lengths = map[string]*bell{}, map[int]int{}
	}
	b := bs.byPrefix[prefix]
	if b == nil {
		b = &bell{rung: make(chan struct{})}
		bs.byPrefix[prefix] = b
		bs.lengths[len(prefix)]++
	}
	b.waiters++
	return b
}

// leave is for a bell that has not rung.
func (bs *bells) leave(prefix string, b *bell) {
	if b.waiters--; b.waiters == 0 {
		bs.remove(prefix)
	}
}

func (bs *bells) remove(prefix string) {
	delete(bs.byPrefix, prefix)
	if bs.lengths[len(prefix)]--; bs.lengths[len(prefix)] == 0 {
		delete(bs.lengths, len(prefix))
	}
}

func (bs *bells) ring(changes []byte, quiet uint64) {
	for r := wire.Read(changes); r.Len() > 0 && len(bs.byPrefix) > 0; r.Bytes() {
		key := r.Bytes()
		for length := range bs.lengths {
			if length <= len(key) && bs.byPrefix[string(key[:length])] != nil {
				bs.strike(string(key[:length]), quiet)
			}
		}
	}
}

func (bs *bells) ringAll(quiet uint64) {
	for prefix := range bs.byPrefix {
		bs.strike(prefix, quiet)
	}
}

func (bs *bells) strike(prefix string, quiet uint64) {
	b := bs.byPrefix[prefix]
	b.quiet = quiet
	close(b.rung)
	bs.remove(prefix)
}
