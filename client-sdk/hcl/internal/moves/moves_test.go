package moves

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
)

func parse(t *testing.T, texts string) (addresses []address.Address) {
	for text := range strings.FieldsSeq(texts) {
		parsed, ok := address.Parse(text)
		if !ok {
			t.Fatalf("%s is no address", text)
		}
		addresses = append(addresses, parsed)
	}
	return addresses
}

// movesOf takes each from, followed by its to.
func movesOf(t *testing.T, texts string) *Moves {
	root := new(config.Module)
	for pair := range slices.Chunk(parse(t, texts), 2) {
		root.Moved = append(root.Moved, &config.Moved{From: pair[0], To: pair[1]})
	}
	return Of(root)
}

func text(addresses []address.Address) string {
	var texts []string
	for _, a := range addresses {
		texts = append(texts, a.String())
	}
	return strings.Join(texts, " ")
}

func TestApply(t *testing.T) {
	for _, c := range []struct {
		moved, stored, want string
		blocked             int
	}{
		{"t.b t.c  t.a t.b", "t.a[0] t.a[1]", "t.c[0] t.c[1]", 0},
		{"t.a t.b", "t.a t.b", "t.a t.b", 1},
		{"t.a t.b", "t.a[1] t.b[0]", "t.b[1] t.b[0]", 0},
		{"t.a t.b[0]", "t.a t.a[1]", "t.b[0] t.a[1]", 0},
		{`t.a[0] t.a["0"]`, "t.a[0]", `t.a["0"]`, 0},
		{"t.a t.b  t.b t.a", "t.a", "t.a", 0},
		{"module.m module.n.module.m", "module.m[2].module.x.t.a module.mm.t.a", "module.n.module.m[2].module.x.t.a module.mm.t.a", 0},
		{"module.m module.n  module.m.t.a t.a", "module.m.t.a module.m.t.b", "t.a module.n.t.b", 0},
	} {
		blocked := 0
		got := text(movesOf(t, c.moved).Apply(parse(t, c.stored), func(_, _ address.Address, _ hcl.Range) { blocked++ }))
		if got != c.want || blocked != c.blocked {
			t.Errorf("%s took %s to %s, with %d blocked", c.moved, c.stored, got, blocked)
		}
	}
}

func TestFormerly(t *testing.T) {
	for _, c := range []struct{ moved, pattern, want string }{
		{"t.a t.b  t.b t.c  t.x t.y", "t.c", "t.c t.b t.a"},
		{"t.a[1] t.b", "t.b", "t.b t.a[1]"},
		{"module.m module.n", "module.n.t.a", "module.n.t.a module.m.t.a"},
		{"t.a module.m.t.a", "module.m", "module.m t.a"},
		{"module.m module.m.module.m", "module.m.module.m.t.a", "module.m.module.m.t.a module.m.t.a"},
	} {
		if got := text(movesOf(t, c.moved).Formerly(parse(t, c.pattern)[0])); got != c.want {
			t.Errorf("with %s, %s gave %s", c.moved, c.pattern, got)
		}
	}
}
