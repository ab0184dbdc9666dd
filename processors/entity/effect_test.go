package entity

import (
	"runtime"
	"strconv"
	"testing"
)

func TestEffectsThatShareABeginningStayApart(t *testing.T) {
	both := Cancel("a").And(Cancel("b"), Effect{})
	for want, e := range map[string]Effect{"abc": both.And(Cancel("c")), "abd": both.And(Cancel("d")), "eabab": Cancel("e").And(both.And(both))} {
		got := ""
		for _, s := range e.steps() {
			got += s.timer
		}
		if got != want {
			t.Errorf("got the steps %s, want %s", got, want)
		}
	}
}

func TestALoopOfAndTakesMemoryInProportion(t *testing.T) {
	const n, generous = 5000, 16 << 10
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var e Effect
	for i := range n {
		e = e.And(Cancel(strconv.Itoa(i)))
	}
	steps := e.steps()
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / n; len(steps) != n || each > generous {
		t.Errorf("%d steps took %d bytes each", len(steps), each)
	}
}
