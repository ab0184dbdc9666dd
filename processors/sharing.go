package processors

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// maxDepth is as deep as the JSON library nests.
const maxDepth = 10000

var (
	errShared  = errors.New("refers to memory that another part of the state also holds, and would load as a separate copy: store an id instead")
	errTooDeep = errors.New("is nested too deeply")
)

// checkSharing refuses state in which a map is held twice, or a pointer leads
// to something that is also held elsewhere. JSON would make two objects of one,
// and a replica that loaded them would part from the others at the next change.
func checkSharing[S any](state *S) error {
	root := reflect.ValueOf(state).Elem()
	c := newCensus(root)
	err := c.walk(root, 0)
	if err == nil {
		// A pointer into a struct or a slice shows only once all are known.
		// Walking again, with it taken, finds its path.
		if pointer, found := c.interiorPointer(); found {
			c = newCensus(root)
			c.taken[pointer] = true
			err = c.walk(root, 0)
		}
	}
	if err == nil {
		return nil
	}
	slices.Reverse(c.trail)
	return fmt.Errorf("%s%.300s %w", typeName(root.Type()), strings.Join(c.trail, ""), err)
}

// census records the memory that a state refers to.
type census struct {
	// taken holds the addresses of maps and of what pointers lead to.
	taken map[uintptr]bool
	spans []span
	// hasPointers is whether anything could point into a slice.
	hasPointers bool
	plans       map[reflect.Type]plan
	// trail is the path to a failure, innermost step first.
	trail []string
}

type span struct {
	start, end uintptr
	pointer    bool
}

// plan says what there is to look at in the values of a type.
type plan struct {
	visit   bool // whether there is anything
	descend bool // whether there is anything in its elements
	fields  []member
}

func newCensus(root reflect.Value) *census {
	start := root.Addr().Pointer()
	return &census{
		taken:       map[uintptr]bool{},
		spans:       []span{{start: start, end: start + root.Type().Size()}},
		hasPointers: reaches(root.Type(), func(t reflect.Type) bool { return t.Kind() == reflect.Pointer }),
		plans:       map[reflect.Type]plan{},
	}
}

func (c *census) matters(t reflect.Type) bool {
	return canBeNil(t) && (t.Kind() != reflect.Slice || c.hasPointers)
}

func (c *census) plan(t reflect.Type) plan {
	p, ok := c.plans[t]
	if ok {
		return p
	}
	switch p.visit = reaches(t, c.matters); {
	case !p.visit || encodesItself(t):
	case t.Kind() == reflect.Struct:
		p.fields = slices.DeleteFunc(members(t), func(m member) bool { return !reaches(m.Type, c.matters) })
	default:
		p.descend = reaches(t.Elem(), c.matters)
	}
	c.plans[t] = p
	return p
}

func (c *census) walk(v reflect.Value, depth int) error {
	p := c.plan(v.Type())
	if !p.visit || canBeNil(v.Type()) && v.IsNil() {
		return nil
	}
	if depth > maxDepth {
		return errTooDeep
	}
	if !c.claim(v) {
		return errShared
	}
	for _, m := range p.fields {
		if err := c.walk(v.FieldByIndex(m.Index), depth+1); err != nil {
			return c.blame(err, ".%s", m.Name)
		}
	}
	if p.descend {
		return c.walkElements(v, depth)
	}
	return nil
}

func (c *census) walkElements(v reflect.Value, depth int) error {
	if v.Kind() == reflect.Pointer {
		return c.walk(v.Elem(), depth)
	}
	for key, element := range v.Seq2() {
		if err := c.walk(element, depth+1); err != nil {
			return c.blame(err, "[%v]", key)
		}
	}
	return nil
}

func (c *census) blame(err error, format string, step any) error {
	c.trail = append(c.trail, fmt.Sprintf(format, step))
	return err
}

// claim records the memory that v refers to, and reports whether it was free.
func (c *census) claim(v reflect.Value) bool {
	if !c.matters(v.Type()) {
		return true
	}
	start, size := v.Pointer(), v.Type().Elem().Size()
	switch v.Kind() {
	case reflect.Slice:
		c.spans = append(c.spans, span{start: start, end: start + size*uintptr(v.Len())})
		return true
	case reflect.Pointer:
		if size == 0 { // Empty values may all have one address.
			return true
		}
		c.spans = append(c.spans, span{start: start, end: start + size, pointer: true})
	}
	free := !c.taken[start]
	c.taken[start] = true
	return free
}

// interiorPointer finds a pointer whose target overlaps another span. Slices
// may overlap one another: a value that is never changed in place often does.
func (c *census) interiorPointer() (uintptr, bool) {
	slices.SortFunc(c.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var furthest span
	for _, s := range c.spans {
		switch overlaps := s.start < min(s.end, furthest.end); {
		case overlaps && s.pointer:
			return s.start, true
		case overlaps && furthest.pointer:
			return furthest.start, true
		case s.end > furthest.end:
			furthest = s
		}
	}
	return 0, false
}
