package resmon

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
)

// For a goroutine that has handed over its result, but has yet to exit.
const strayGrace = time.Second

var (
	goroutineHeader = regexp.MustCompile(`^goroutine (\d+) .*?\[(\w+)`)
	goroutineParent = regexp.MustCompile(`(?m)^created by .* in goroutine (\d+)$`)
	// usersFrame matches a call, or a go statement, in the main package or the main module.
	usersFrame = sync.OnceValue(func() *regexp.Regexp {
		packages := "main"
		if build, ok := debug.ReadBuildInfo(); ok {
			// After `go run main.go`, the main module is among the dependencies.
			for _, module := range append(slices.Clip(build.Deps), &build.Main) {
				if module.Path != "" && (module == &build.Main || module.Version == "(devel)") {
					packages += "|" + regexp.QuoteMeta(module.Path)
				}
			}
		}
		return regexp.MustCompile(`(?m)^(?:created by )?(?:` + packages + `)[./].*\n\t(.+:\d+)`)
	})
)

// checkGoroutines fails if one that descends from the caller's is still in the user's code. It may
// have resources left to declare, and those would look dropped. Libraries' goroutines may stay.
func checkGoroutines() error {
	for deadline := time.Now().Add(strayGrace); ; time.Sleep(5 * time.Millisecond) {
		place, busy := findStray(allStacks())
		late := time.Now().After(deadline)
		if place != "" && late {
			return fmt.Errorf("the program returned with a goroutine still at %s: wait for it first", place)
		}
		if place == "" && (late || !busy) {
			return nil
		}
	}
}

// findStray takes stacks with the caller's first. A busy goroutine may be about to enter the
// user's code.
func findStray(stacks []string) (place string, busy bool) {
	children := map[string][]string{}
	for _, stack := range stacks[1:] {
		if parent := goroutineParent.FindStringSubmatch(stack); parent != nil {
			children[parent[1]] = append(children[parent[1]], stack)
		}
	}
	for family := []string{stacks[0]}; len(family) > 0; family = family[1:] {
		header := goroutineHeader.FindStringSubmatch(family[0])
		if header == nil {
			continue
		}
		family = append(family, children[header[1]]...)
		if family[0] == stacks[0] {
			continue
		}
		if frame := usersFrame().FindStringSubmatch(family[0]); frame != nil {
			return strings.TrimPrefix(frame[1], workingDirectory()), true
		}
		busy = busy || header[2] == "runnable" || header[2] == "running"
	}
	return "", busy
}

// allStacks is text because the runtime tells a goroutine's parent in no other form.
func allStacks() []string {
	for size := 1 << 16; ; size *= 4 {
		buffer := make([]byte, size)
		if length := runtime.Stack(buffer, true); length < size {
			return strings.Split(string(buffer[:length]), "\n\n")
		}
	}
}
