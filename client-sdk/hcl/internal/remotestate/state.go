package remotestate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxStateBytes = 1 << 30

type stateFile struct {
	Version           *int            `json:"version"`
	EncryptionVersion json.RawMessage `json:"encryption_version"`
	Backend           json.RawMessage `json:"backend"`
	Outputs           map[string]struct {
		Value json.RawMessage `json:"value"`
		Type  json.RawMessage `json:"type"`
	} `json:"outputs"`
}

func decodeOutputs(source io.Reader, place string) (map[string]cty.Value, error) {
	// PowerShell saves `tofu state pull > FILE` as UTF-16, or with a byte order mark.
	source = transform.NewReader(source, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(source, maxStateBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the state at %s cannot be read: %w", place, err)
	case len(content) > maxStateBytes:
		return nil, fmt.Errorf("the state at %s is larger than %d MiB, which is the most that is read", place, maxStateBytes>>20)
	case len(bytes.TrimSpace(content)) == 0:
		return nil, fmt.Errorf("the state at %s is empty; if it has moved to another backend, name that one", place)
	}

	// The parsers' own errors are left out, since they quote the state, which holds secrets.
	damaged := func(how string) error {
		return fmt.Errorf("the state at %s is damaged: %s. Restore it from a backup", place, how)
	}
	var state stateFile
	err = json.Unmarshal(content, &state)
	if syntax, ok := err.(*json.SyntaxError); ok {
		return nil, damaged(fmt.Sprintf("it stops being JSON at byte %d", syntax.Offset))
	}
	switch {
	case state.EncryptionVersion != nil:
		return nil, fmt.Errorf("the state at %s is encrypted, and resmon cannot decrypt it; "+
			"read a copy made with `tofu state pull` instead", place)
	case err != nil || state.Version == nil:
		return nil, damaged("it is JSON, but not a state")
	case state.Backend != nil && *state.Version != 4:
		return nil, fmt.Errorf("%s only records a backend's settings; name that backend instead", place)
	case *state.Version != 4:
		return nil, fmt.Errorf("the state at %s has format version %d, and only version 4 is read; "+
			"`tofu apply -refresh-only` rewrites an older one", place, *state.Version)
	}

	outputs := make(map[string]cty.Value, len(state.Outputs))
	for name, output := range state.Outputs {
		value, ok := decodeValue(output.Value, output.Type)
		if !ok {
			return nil, damaged(fmt.Sprintf("the value of the output %q does not fit its type", name))
		}
		outputs[name] = value
	}
	return outputs, nil
}

func decodeValue(encoded, encodedType []byte) (value cty.Value, ok bool) {
	// cty panics on some impossible values, such as a list whose elements differ in type.
	defer func() { ok = recover() == nil && ok }()
	ty, err := ctyjson.UnmarshalType(encodedType)
	if err != nil {
		return cty.NilVal, false
	}
	value, err = ctyjson.Unmarshal(encoded, ty)
	return value, err == nil
}
