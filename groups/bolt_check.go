package groups

// Bolt trusts its pages. A bad one can make it serve an older value, recurse or
// allocate without end, or overwrite live data, so it is given none unchecked.
//
//	page      id:8 kind:2 count:2 overflow:4 body
//	meta      magic:4 version:4 pageSize:4 flags:4 root:8 sequence:8 freelist:8 pages:8 transaction:8 checksum:8
//	freelist  id:8...
//	branch    (position:4 keySize:4 child:8)... key...
//	leaf      (flags:4 position:4 keySize:4 valueSize:4)... (key value)...
//	bucket    root:8 sequence:8, and then its only page if root is 0

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
)

const (
	boltHeaderSize = 16 // of a page, an element and a bucket alike

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketFlag   = 0x01
)

// boltBytes is a part of the file. Reading past its end panics, for survive to report.
type boltBytes []byte

func (b boltBytes) cut(at, size uint64) boltBytes { return slices.Clip(b[at:][:size]) }
func (b boltBytes) u16(at uint64) uint64          { return uint64(binary.NativeEndian.Uint16(b[at:])) }
func (b boltBytes) u32(at uint64) uint64          { return uint64(binary.NativeEndian.Uint32(b[at:])) }
func (b boltBytes) u64(at uint64) uint64          { return binary.NativeEndian.Uint64(b[at:]) }

// boltCheck gives each page to one owner at most. A stray pointer meets a page
// that is in use or listed as free, and so cannot pass for a sound one.
type boltCheck struct {
	file     boltBytes
	pageSize uint64
	owned    map[uint64]bool
	keys     map[string]bool
}

func checkBolt(file boltBytes) error {
	return survive(func() error {
		c := boltCheck{file: slices.Clip(file), pageSize: file.u32(boltHeaderSize + 8), owned: map[uint64]bool{0: true, 1: true}, keys: map[string]bool{}}
		meta, err := c.newestMeta()
		if err != nil {
			return err
		}
		c.file = c.file.cut(0, meta.u64(40)*c.pageSize)
		_, err = c.tree(meta.u64(16), true)
		err = cmp.Or(err, c.freelist(meta.u64(32)))
		for _, key := range boltKeys {
			if err == nil && !c.keys[key] {
				err = boltDamage("%q is missing", key)
			}
		}
		return err
	})
}

// newestMeta wants both to be valid, where bolt would fall back on the other and
// forget a transaction. Each lies within one sector, so no crash can tear it.
func (c boltCheck) newestMeta() (newest boltBytes, err error) {
	for id := range uint64(2) {
		meta, sum := c.file.cut(id*c.pageSize+boltHeaderSize, 64), fnv.New64a()
		if sum.Write(meta[:56]); sum.Sum64() != meta.u64(56) {
			return nil, boltDamage("the checksum of meta page %d does not match", id)
		}
		if newest == nil || meta.u64(48) > newest.u64(48) {
			newest = meta
		}
	}
	return newest, nil
}

func (c boltCheck) own(id uint64) error {
	if c.owned[id] || id >= uint64(len(c.file))/c.pageSize {
		return boltDamage("page %d is used twice, or lies past the end", id)
	}
	c.owned[id] = true
	return nil
}

// page takes a page and those that it overflows into.
func (c boltCheck) page(id uint64) (boltBytes, error) {
	var span uint64
	for ; span == 0 || span <= c.file.u32(id*c.pageSize+12); span++ {
		if err := c.own(id + span); err != nil {
			return nil, err
		}
	}
	return c.file.cut(id*c.pageSize, span*c.pageSize), nil
}

func (c boltCheck) freelist(id uint64) error {
	page, err := c.page(id)
	if err != nil || page.u64(0) != id || page.u16(8) != freelistPage {
		return cmp.Or(err, boltDamage("page %d is not the freelist", id))
	}
	count, ids := page.u16(10), page[boltHeaderSize:]
	if count == math.MaxUint16 {
		count, ids = ids.u64(0), ids[8:]
	}
	for i := uint64(0); i < count && err == nil; i++ {
		err = c.own(ids.u64(8 * i))
	}
	return err
}

// tree returns the first key under a page. The top tree holds buckets, and theirs hold values.
func (c boltCheck) tree(id uint64, top bool) (first []byte, err error) {
	page, err := c.page(id)
	if err != nil {
		return nil, err
	}
	return c.node(page, id, top)
}

func (c boltCheck) node(page boltBytes, id uint64, top bool) (first []byte, err error) {
	check := c.leafElement
	if page.u16(8) == branchPage && id != 0 {
		check = c.branchElement
	} else if page.u16(8) != leafPage {
		return nil, boltDamage("page %d is of the wrong kind", id)
	}
	if page.u64(0) != id {
		return nil, boltDamage("page %d calls itself %d", id, page.u64(0))
	}
	for i := page.u16(10); i > 0 && err == nil; i-- {
		first, err = check(page[i*boltHeaderSize:], top)
	}
	return first, err
}

func (c boltCheck) branchElement(e boltBytes, top bool) (key []byte, err error) {
	key, err = c.tree(e.u64(8), top)
	if err == nil && !bytes.Equal(key, e.cut(e.u32(0), e.u32(4))) {
		err = boltDamage("page %d is filed under the wrong key", e.u64(8))
	}
	return key, err
}

func (c boltCheck) leafElement(e boltBytes, top bool) (key []byte, err error) {
	key, value := e.cut(e.u32(4), e.u32(8)), e.cut(e.u32(4)+e.u32(8), e.u32(12))
	switch name, flags := string(key), e.u32(0); {
	case !top && flags == 0:
		c.keys[name] = true
		_, err = unsealValue(name, value)
	case !top || flags != bucketFlag || name != "conf" && name != "logs":
		err = boltDamage("%.80q is neither a value nor one of raft-boltdb's buckets", name)
	case value.u64(0) == 0:
		_, err = c.node(value[boltHeaderSize:], 0, false)
	default:
		_, err = c.tree(value.u64(0), false)
	}
	return key, err
}
