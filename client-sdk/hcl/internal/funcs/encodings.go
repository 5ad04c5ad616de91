package funcs

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"unicode/utf8"

	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

func encodingFunctions(limit limit) map[string]builtin {
	yamlDecoder := defineNullable(cty.DynamicPseudoType, decodeYAML, text("src"))
	yamlDecoder.estimate = yamlBytes
	return map[string]builtin{
		"base64decode": defineText("str", decodeBase64Text),
		"base64encode": defineText("str", func(plain string) (string, error) { return toBase64([]byte(plain)), nil }),
		"base64gunzip": defineText("str", func(packed string) (string, error) { return gunzip(packed, limit) }),
		"base64gzip":   defineText("str", gzipText),
		"csvdecode":    {general: stdlib.CSVDecodeFunc},
		"jsondecode": defineNullable(cty.DynamicPseudoType, decodeJSON,
			function.Parameter{Name: "str", Type: cty.String, AllowUnknown: true}),
		"jsonencode":       {general: stdlib.JSONEncodeFunc, estimate: writtenBytes},
		"textdecodebase64": define(cty.String, decodeCharset, text("source"), text("encoding")),
		"textencodebase64": define(cty.String, encodeCharset, text("string"), text("encoding")),
		"urldecode":        defineText("str", url.QueryUnescape),
		"urlencode":        defineText("str", func(plain string) (string, error) { return url.QueryEscape(plain), nil }),
		"yamldecode":       yamlDecoder,
		"yamlencode":       {general: yaml.YAMLEncodeFunc, estimate: writtenBytes},
	}
}

var (
	toBase64   = base64.StdEncoding.EncodeToString
	fromBase64 = base64.StdEncoding.DecodeString
)

func decodeBase64Text(encoded string) (string, error) {
	decoded, err := fromBase64(encoded)
	if err == nil && !utf8.Valid(decoded) {
		err = errors.New("what it encodes is not UTF-8 text; for another encoding use textdecodebase64")
	}
	return string(decoded), err
}

func gzipText(plain string) (string, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := io.WriteString(writer, plain)
	// The flush adds an empty block. OpenTofu's result has it, and a different user_data replaces a server.
	err = errors.Join(err, writer.Flush(), writer.Close())
	return toBase64(packed.Bytes()), err
}

func gunzip(encoded string, limit limit) (string, error) {
	packed, err := fromBase64(encoded)
	if err != nil {
		return "", err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", fmt.Errorf("it is not gzip data: %w", err)
	}
	plain, err := limit.read(reader, "the result would be")
	return string(plain), err
}

func (l limit) read(reader io.Reader, what string) ([]byte, error) {
	if l == 0 {
		return io.ReadAll(reader)
	}
	content, err := io.ReadAll(io.LimitReader(reader, max(int64(l), int64(l)+1)))
	if len(content) > int(l) {
		return nil, l.exceeded(what)
	}
	return content, err
}

func decodeJSON(args []cty.Value) (cty.Value, error) {
	if args[0].IsKnown() {
		source := args[0].AsString()
		if strings.HasPrefix(source, "\uFEFF") {
			return cty.NilVal, function.NewArgErrorf(0,
				`it starts with a byte order mark; save the file without one, or use trimprefix(..., "\uFEFF")`)
		}
		// Valid has the same bound, and knows which brackets are in strings.
		if err := checkNesting(source); err != nil && !json.Valid([]byte(source)) {
			return cty.NilVal, err
		}
	}
	return stdlib.JSONDecodeFunc.Call(args)
}

func decodeYAML(args []cty.Value) (cty.Value, error) {
	if err := checkNesting(args[0].AsString()); err != nil {
		return cty.NilVal, err
	}
	return yaml.YAMLDecodeFunc.Call(args)
}

func charset(name cty.Value) (encoding.Encoding, error) {
	found, err := ianaindex.IANA.Encoding(name.AsString())
	if err != nil || found == nil {
		return nil, function.NewArgErrorf(1, "%q is not the IANA name of a supported encoding, such as UTF-16LE", name.AsString())
	}
	return found, nil
}

func encodeCharset(args []cty.Value) (cty.Value, error) {
	target, err := charset(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	encoded, err := target.NewEncoder().Bytes([]byte(args[0].AsString()))
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(0, "it has a character that %s lacks", args[1].AsString())
	}
	return cty.StringVal(toBase64(encoded)), nil
}

func decodeCharset(args []cty.Value) (cty.Value, error) {
	source, err := charset(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	encoded, err := fromBase64(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	// A decoder does not fail on bad bytes: it writes the replacement character.
	decoded, err := source.NewDecoder().Bytes(encoded)
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
		return cty.NilVal, function.NewArgErrorf(0, "what it encodes is not %s text", args[1].AsString())
	}
	return cty.StringVal(string(decoded)), nil
}
