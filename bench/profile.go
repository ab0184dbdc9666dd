package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
)

// profiled runs work, and writes the profiles that the flags ask for.
func profiled(work func() error) error {
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := work(); err != nil || *memProfile == "" {
		return err
	}
	file, err := os.Create(*memProfile)
	if err != nil {
		return err
	}
	runtime.GC() // The profile is as of the last collection.
	return errors.Join(pprof.Lookup("allocs").WriteTo(file, 0), file.Close())
}
