package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"golang.org/x/text/encoding/unicode"
)

const (
	maxFileSize = 256 << 20
	// Later syntax errors mostly follow from the first few.
	maxSyntaxErrors = 5
)

// ParseFile reads a file in the syntax that its name implies. Ranges and messages use that name.
// The file is nil if it has no text to show, and its body is of use only if there are no errors.
func ParseFile(path, name string) (*hcl.File, hcl.Diagnostics) {
	text, err := readText(path)
	if err != nil {
		return nil, failure(hcl.Range{}, "Cannot read "+name, "%s.", cause(err))
	}
	var file *hcl.File
	var diags hcl.Diagnostics
	if isJSON(name, text) {
		file, diags = parseJSON(text, name)
	} else {
		file, diags = parseNative(text, name)
	}
	if file == nil {
		file = &hcl.File{Bytes: text, Body: hcl.EmptyBody()}
	}
	return file, diags[:min(len(diags), maxSyntaxErrors)]
}

// isJSON looks at the text only where the name does not say, as that of a pipe does not.
func isJSON(name string, text []byte) bool {
	switch filepath.Ext(name) {
	case ".json":
		return true
	case ".tf", ".tofu", ".tfvars":
		return false
	}
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// ParseExpression is hclsyntax's, but refuses what would overflow the stack.
func ParseExpression(text, name string, start hcl.Pos) (hcl.Expression, hcl.Diagnostics) {
	tokens, _ := hclsyntax.LexExpression([]byte(text), name, start)
	if diags := checkLimits(tokens); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseExpression([]byte(text), name, start)
}

func parseNative(text []byte, name string) (*hcl.File, hcl.Diagnostics) {
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos)
	if diags := checkLimits(tokens); diags != nil {
		return nil, diags
	}
	// A comment would run on past such a line's end, and silently hide the blocks after it.
	for _, token := range tokens {
		isLineComment := token.Type == hclsyntax.TokenComment && !bytes.HasPrefix(token.Bytes, []byte("/*"))
		if isLineComment && bytes.ContainsRune(bytes.TrimSpace(token.Bytes), '\r') || token.Type == hclsyntax.TokenInvalid && string(token.Bytes) == "\r" {
			at := rangeAt(text, name, token.Range.Start.Byte)
			return nil, failure(at, "Invalid line ending", "A line ends in a carriage return alone. Save the file with LF or CRLF line endings.")
		}
	}
	return hclsyntax.ParseConfig(text, name, hcl.InitialPos)
}

func parseJSON(text []byte, name string) (*hcl.File, hcl.Diagnostics) {
	// The parser would put U+FFFD in the place of such bytes, and say nothing.
	for at := 0; at < len(text); {
		letter, size := utf8.DecodeRune(text[at:])
		if letter == utf8.RuneError && size == 1 {
			return nil, failure(rangeAt(text, name, at), "Invalid character encoding", "Save the file as UTF-8.")
		}
		at += size
	}
	if diags := checkJSONLimits(text, name); diags != nil {
		return nil, diags
	}
	return json.Parse(text, name)
}

// readText gives UTF-8 with no byte order mark.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileSize:
		return nil, errors.New("it is larger than 256 MiB")
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		if text, err = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Bytes(text); err != nil {
			return nil, err
		}
	}
	if bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0 {
		return nil, errors.New("it is binary, or UTF-32, or UTF-16 with no byte order mark. Save it as UTF-8")
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// cause starts a sentence, and leaves out the path, which the message has already given.
func cause(err error) string {
	if inner, ok := err.(*fs.PathError); ok {
		err = inner.Err
	}
	text := err.Error()
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + strings.TrimSuffix(text[size:], ".")
}

func rangeAt(text []byte, name string, at int) hcl.Range {
	start := hcl.Pos{
		Line:   1 + bytes.Count(text[:at], []byte("\n")),
		Column: at - bytes.LastIndexByte(text[:at], '\n'),
		Byte:   at,
	}
	return hcl.Range{Filename: name, Start: start, End: start}
}
