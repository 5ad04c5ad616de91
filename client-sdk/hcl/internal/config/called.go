package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/expr"
)

// maxSourceSteps ends the reading of a source whose locals go in a circle, or double at each step.
const maxSourceSteps = 1000

var outlineSchema = schema("", "module name", "variable name", "locals")

var (
	blockStart  = regexp.MustCompile(`(?m)^[ \t]*(?:(module)[ \t]+["\w{]|locals[ \t]*\{|\w+[ \t]+")`)
	sourceValue = regexp.MustCompile(`(?m)^(?:[^#/\n]*\{)?[ \t]*source[ \t=:]*"([^"\r\n]*)`)
)

// An outline has as much of a folder as tells what it calls.
type outline struct {
	sources []hcl.Expression
	// named has the locals and the variables' defaults, as references write them.
	named map[string]hcl.Expression
	steps int
}

// CalledFolders gives those that a folder's module blocks name by a local path, as far as its files can
// be read. Where only the start of a path is certain, "*" stands for the rest.
func CalledFolders(folder string) (called []string) {
	o := &outline{named: map[string]hcl.Expression{}}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		// What a hidden or overridden block calls is no root either.
		if _, ok := stemOf(entry.Name(), nil); ok && !strings.HasPrefix(entry.Name(), ".") {
			each := &file{path: filepath.Join(folder, entry.Name()), name: entry.Name()}
			if each.parse(); each.parsed != nil {
				o.add(each.parsed.Body)
				if each.diags.HasErrors() {
					o.salvage(each.parsed.Bytes)
				}
			}
		}
	}
	for _, source := range o.sources {
		o.steps = 0
		text, whole := o.start(source)
		if !whole {
			text = text[:strings.LastIndex(text, "/")+1] + "*"
		}
		if IsLocal(text) {
			called = append(called, filepath.Join(folder, strings.ReplaceAll(text, `\`, "/")))
		}
	}
	return called
}

func (o *outline) add(body hcl.Body) {
	content, _, _ := body.PartialContent(outlineSchema)
	for _, block := range content.Blocks {
		arguments, _ := block.Body.JustAttributes()
		for name, argument := range arguments {
			switch {
			case block.Type == "module" && name == "source":
				o.sources = append(o.sources, argument.Expr)
			case block.Type == "variable" && name == "default":
				o.named["var."+block.Labels[0]] = argument.Expr
			case block.Type == "locals":
				o.named["local."+name] = argument.Expr
			}
		}
	}
}

// salvage reads each block of a broken file by itself. It goes by lines, since after an open quote
// or brace neither the parser nor the lexer knows where a block starts.
func (o *outline) salvage(text []byte) {
	add := func(text []byte) {
		if parsed, _ := parseNative(text, ""); parsed != nil {
			o.add(parsed.Body)
		}
	}
	starts := append(blockStart.FindAllSubmatchIndex(text, -1), []int{len(text)})
	for i, start := range starts[:len(starts)-1] {
		block := text[start[0]:starts[i+1][0]]
		add(block)
		if isModule := start[2] >= 0; isModule {
			for _, source := range sourceValue.FindAllSubmatch(block, -1) {
				add([]byte(`module "m" { source = "` + string(source[1]) + `" }`))
			}
		}
	}
}

// start gives the text that an expression begins with, and whether that is all of it.
func (o *outline) start(source hcl.Expression) (text string, whole bool) {
	if o.steps++; o.steps > maxSourceSteps {
		return "", false
	}
	native, _ := expr.Native(source)
	switch e := native.(type) {
	case *hclsyntax.LiteralValueExpr:
		if value, err := convert.Convert(e.Val, cty.String); err == nil && value.IsKnown() && !value.IsNull() {
			return value.AsString(), true
		}
	case *hclsyntax.TemplateWrapExpr:
		return o.start(e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return o.start(e.Expression)
	case *hclsyntax.TemplateExpr:
		for _, part := range e.Parts {
			more, whole := o.start(part)
			if text += more; !whole {
				return text, false
			}
		}
		return text, true
	case *hclsyntax.ScopeTraversalExpr:
		switch name := e.Traversal.RootName() + "." + address.Name(e.Traversal, 1); {
		case name == "path.module" || name == "path.root":
			return ".", true
		case o.named[name] != nil && len(e.Traversal) == 2:
			return o.start(o.named[name])
		}
	}
	return "", false
}
