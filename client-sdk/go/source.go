package resmon

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// The packages through which an output is turned into text.
var formatters = []string{"fmt.", "log.", "log/slog.", "encoding/", "text/template.", "html/template.", "reflect."}

var workingDirectory = sync.OnceValue(func() string {
	directory, _ := os.Getwd()
	return directory + "/"
})

// caller finds the user's line: the nearest outside this package and the formatters.
func caller() *pb.SourcePosition { return callerAbove(0) }

// callerAbove also passes over that many of the user's frames.
func callerAbove(skipped int) *pb.SourcePosition {
	var counters [64]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters[:])])
	self, more := frames.Next()
	ours := strings.TrimSuffix(self.Function, "callerAbove")
	for more {
		var frame runtime.Frame
		frame, more = frames.Next()
		within := func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }
		if within(ours) || slices.ContainsFunc(formatters, within) {
			continue
		}
		if skipped--; skipped < 0 {
			file := strings.ToValidUTF8(strings.TrimPrefix(frame.File, workingDirectory()), "\uFFFD")
			return &pb.SourcePosition{File: file, Line: uint32(frame.Line)}
		}
	}
	return nil
}

func at(source *pb.SourcePosition, err error) error {
	if source.GetFile() == "" {
		return err
	}
	return fmt.Errorf("%s:%d: %w", source.File, source.Line, err)
}
