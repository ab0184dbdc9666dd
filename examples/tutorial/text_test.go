package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheTutorialShowsThisCode(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	var shown []string
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../../docs/tutorial.md"), -1) {
		shown = append(shown, block[1])
	}
	_, program, _ := strings.Cut(read("main.go"), "\n") // Its first line is about the tutorial.
	if got, want := strings.Join(shown, "\n"), program+"\n"+read("main_test.go"); got != want {
		t.Errorf("the tutorial shows:\n%s\nand the code is:\n%s", got, want)
	}
}
