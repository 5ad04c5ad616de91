package localexec

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	// A longer line is said in pieces.
	maxLineBytes = 16 << 10
	// This much of the end of the output goes into a failure's message.
	tailBytes = 8 << 10
)

// output turns what a command writes into lines, in bounded memory.
type output struct {
	say     func(line string)
	pending []byte
	tail    []byte
}

func (o *output) Write(chunk []byte) (int, error) {
	o.tail = append(o.tail, chunk...)
	o.tail = o.tail[max(0, len(o.tail)-tailBytes):]
	o.pending = append(o.pending, chunk...)
	for {
		if end := bytes.IndexByte(o.pending, '\n'); end >= 0 && end <= maxLineBytes {
			o.sayPending(end, 1)
		} else if len(o.pending) > maxLineBytes {
			end = maxLineBytes
			for end > maxLineBytes-utf8.UTFMax && !utf8.RuneStart(o.pending[end]) {
				end--
			}
			o.sayPending(end, 0)
		} else {
			return len(chunk), nil
		}
	}
}

func (o *output) sayPending(end, skip int) {
	o.say(asText(bytes.TrimSuffix(o.pending[:end], []byte("\r"))))
	o.pending = o.pending[end+skip:]
}

// finish says a last line that has no line break.
func (o *output) finish() {
	if len(o.pending) > 0 {
		o.sayPending(len(o.pending), 0)
	}
}

// asText is needed because the protocol carries only valid UTF-8.
func asText(written []byte) string {
	return strings.ToValidUTF8(string(written), string(utf8.RuneError))
}
