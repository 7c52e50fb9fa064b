package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
)

// Batches are large and short-lived, so the collector runs half as often as Go's default, and
// works harder only near the limit.
const (
	gcPercent        = 200
	memoryLimitBytes = 400 << 20
)

func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimitBytes)
	}
}

// startCPUProfile profiles the process into the file that WEIR_CPU_PROFILE names, if it is set.
func startCPUProfile() (stop func(), err error) {
	path := os.Getenv("WEIR_CPU_PROFILE")
	if path == "" {
		return func() {}, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot %w; set WEIR_CPU_PROFILE to a file that can be written, or unset it", err)
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close() // The command's own result matters more.
	}, nil
}
