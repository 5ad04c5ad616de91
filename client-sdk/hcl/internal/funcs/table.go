// Package funcs has the functions that a configuration can call. They give OpenTofu's results.
//
// They are made to be called from HCL expressions. Their parameters have a private type (see
// call.go), so [function.Function.Call] does not take ordinary values.
//
// Sensitive and ephemeral marks go where OpenTofu puts them. Any other mark is foreign: it says
// where a value came from, and stays on every result that depends on that value.
package funcs

import (
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty/function"
)

// Options are what the functions need to know about a run.
type Options struct {
	// Folder is where relative paths start. Empty means the working directory.
	Folder string
	// Started is what plantimestamp returns. If it is zero, plantimestamp is unknown.
	Started time.Time
	// Dry makes timestamp, uuid and bcrypt unknown.
	Dry bool
	// Impure, if set, is called whenever a result is unknown because of Dry or Started.
	Impure func()
	// MaxBytes, if above zero, bounds what one call may build.
	MaxBytes int
	// Extra functions are added as they are, and templates can call them too.
	Extra map[string]function.Function
	// Guard, if set, is called once on each template, between parsing and evaluation. A file is
	// parsed again only if it has changed.
	Guard func(hclsyntax.Expression)
}

// Table returns every function by name. The functions are safe for concurrent use.
func Table(options Options) map[string]function.Function {
	limit := limit(max(options.MaxBytes, 0))
	files := files{folder: options.Folder, limit: limit}
	table := map[string]function.Function{}
	templates := &templates{files: files, guard: options.Guard, table: table}

	for _, group := range []map[string]builtin{
		assumptionFunctions(),
		collectionFunctions(),
		conversionFunctions(),
		cryptoFunctions(),
		encodingFunctions(limit),
		files.functions(),
		impureFunctions(options),
		markFunctions(),
		networkFunctions(),
		numberFunctions(limit),
		stringFunctions(),
		templates.functions(nil),
		timeFunctions(),
	} {
		for name, builtin := range group {
			addCore(table, name, builtin.function(limit))
		}
	}
	addCore(table, "try", tryFunction(limit))
	addCore(table, "can", canFunction(limit))
	for name, builtin := range tfvarsFunctions() {
		table["provider::terraform::"+name] = builtin.function(limit)
	}
	maps.Copy(table, options.Extra)
	return table
}

func addCore(table map[string]function.Function, name string, f function.Function) {
	table[name] = f
	table["core::"+name] = f
}

var defaultTable = sync.OnceValue(func() map[string]function.Function { return Table(Options{}) })

// Builtin returns the table with default options.
func Builtin() map[string]function.Function {
	return maps.Clone(defaultTable())
}
