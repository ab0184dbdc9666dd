package naming

import (
	"fmt"
	"iter"

	"github.com/troupe/troupe/processors"
)

// claims holds each lease's registrations. Of those at one address the youngest
// lease's is shown, so nothing that an older lease does can disturb it.
type claims struct {
	Shown roster[Registration] `json:"shown"`
	// Hidden has the others, by hiddenKey.
	Hidden processors.Table[Registration] `json:"hidden"`
	// Held indexes both, by heldKey.
	Held processors.Table[struct{}] `json:"held"`
	// Births numbers the leases in the order in which they started.
	Births    processors.Table[uint64] `json:"births"`
	LastBirth uint64                   `json:"lastBirth"`
}

func heldKey(lease, key string) string { return path(lease) + key }

// hiddenKey sorts the claims to an address from the youngest lease to the oldest.
func (c *claims) hiddenKey(lease, key string) string {
	return fmt.Sprintf("%s%016x", key, ^c.birth(lease))
}

func (c *claims) birth(lease string) uint64 {
	n, _ := c.Births.Get(lease)
	return n
}

// admit refuses a lease, or its claims, if there is no room for them once it has given up some.
func (c *claims) admit(lease string, wanted map[string]Instance, givenUp int) error {
	if c.birth(lease) == 0 {
		if err := checkRoom("leases", c.Births.Len(), 1); err != nil {
			return err
		}
	}
	added := -givenUp
	for key := range wanted {
		if _, held := c.Held.Get(heldKey(lease, key)); !held {
			added++
		}
	}
	return checkRoom("registrations", c.Held.Len(), added)
}

func (c *claims) enrol(lease string) {
	if c.birth(lease) == 0 {
		c.LastBirth++
		c.Births.Set(lease, c.LastBirth)
	}
}

// of yields the keys that a lease claims under a prefix.
func (c *claims) of(lease, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		skip := len(heldKey(lease, ""))
		for held := range c.Held.Range(heldKey(lease, prefix), "") {
			if !yield(held[skip:]) {
				return
			}
		}
	}
}

func (c *claims) stake(e processors.Entry, key string, r Registration) (changed bool) {
	c.Held.Set(heldKey(r.Lease, key), struct{}{})
	if rival, taken := c.Shown.Rows.Get(key); taken && rival.Lease != r.Lease {
		if c.birth(rival.Lease) > c.birth(r.Lease) {
			c.Hidden.Set(c.hiddenKey(r.Lease, key), r)
			return false
		}
		c.Hidden.Set(c.hiddenKey(rival.Lease, key), rival)
	}
	return show(e, &c.Shown, key, r)
}

func (c *claims) release(e processors.Entry, lease string, keys ...string) (changed bool) {
	for _, key := range keys {
		if c.Held.Delete(heldKey(lease, key)) && !c.Hidden.Delete(c.hiddenKey(lease, key)) {
			changed = c.showNext(e, key) || changed
		}
	}
	return changed
}

func (c *claims) showNext(e processors.Entry, key string) (changed bool) {
	hiddenKey, heir, ok := c.Hidden.First(key)
	if !ok {
		return c.Shown.delete(e, key)
	}
	c.Hidden.Delete(hiddenKey)
	return show(e, &c.Shown, key, heir)
}

// dismiss releases up to budget of a lease's claims, and forgets the lease if that was all.
func (c *claims) dismiss(e processors.Entry, lease string, budget int) (released int, done bool) {
	var keys []string
	done = true
	for key := range c.of(lease, "") {
		if done = len(keys) < budget; !done {
			break
		}
		keys = append(keys, key)
	}
	if c.release(e, lease, keys...); done {
		c.Births.Delete(lease)
	}
	return len(keys), done
}
