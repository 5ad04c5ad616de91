// Package marks has the marks that follow a value through expressions.
package marks

import "github.com/zclconf/go-cty/cty"

type mark string

const (
	// Sensitive values are stored as secrets, and never shown.
	Sensitive = mark("sensitive")
	// Ephemeral values are never stored.
	Ephemeral = mark("ephemeral")
)

// Within reports whether the value, or any part of it, has the mark.
func Within(value cty.Value, mark any) bool {
	return value.HasMarkDeep(mark)
}

// Hidden reports whether any part of the value must be kept out of messages.
func Hidden(value cty.Value) bool {
	return Within(value, Sensitive) || Within(value, Ephemeral)
}
